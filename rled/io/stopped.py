"""Rows at which a record merely stops, with no next state.

A last row that terminates is a transition, and a last row that does not would be left out. That overstates the
chance of ending: twofold where records stop after two steps.
"""

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.index import hash_rows

_FEWEST_ROWS = 10
_SMALLEST_SHARE = 0.01


def overstates_ends(n_stopped: int, n_ended: int, n_continued: int) -> bool:
    """Whether leaving the stopped rows out would matter."""
    return min(n_stopped, n_ended) >= _FEWEST_ROWS and n_stopped > _SMALLEST_SHARE * n_continued


def find_lenders(states: Floats, actions: Ints, stopped: Ints, continued: Ints) -> tuple[Ints, Ints]:
    """The `stopped` rows that share a state and an action with `continued` ones, and one of those for each."""
    keys = hash_rows(actions[:, None].astype(float), hash_rows(states))
    stopped, continued = (rows[np.argsort(keys[rows], kind="stable")] for rows in (stopped, continued))
    first, end = (np.searchsorted(keys[continued], keys[stopped], side=side) for side in ("left", "right"))
    turns = np.arange(len(stopped)) - np.searchsorted(keys[stopped], keys[stopped])
    found: Bools = end > first
    return stopped[found], continued[first[found] + turns[found] % (end - first)[found]]
