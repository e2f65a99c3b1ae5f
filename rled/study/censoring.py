"""Making up for the next states of rows at which a record stops."""

from dataclasses import replace

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.findings import Finding, Severity
from rled.data.index import hash_rows
from rled.data.records import Transitions
from rled.io.rows.links import overstates_ends


def with_borrowed_next_states(log: Transitions) -> tuple[Transitions, list[Finding]]:
    """A row that has not `arrived` takes the next state of one with its state and action, or else is left out."""
    if log.arrived is None:
        return log, []
    continued = np.flatnonzero(log.arrived & ~log.terminated)
    borrowers, lenders = _find_lenders(log.states, log.actions, np.flatnonzero(~log.arrived), continued)
    sources = np.arange(len(log))
    sources[borrowers] = lenders
    is_kept = log.arrived[sources]
    next_allowed = None if log.next_allowed is None else log.next_allowed[sources]
    filled = replace(log, next_states=log.next_states[sources], next_allowed=next_allowed, arrived=None).take(is_kept)
    n_left_out = int((~is_kept).sum())
    if not overstates_ends(n_left_out, int(log.terminated.sum()), len(continued) + len(borrowers)):
        return filled, []
    message = (
        f"{n_left_out:,} rows that did not end their episode are left out for lack of a next state, so ends look more "
        "likely than they are"
    )
    return filled, [Finding("overstated_ends", Severity.WARNS, "the log", message, "Add each episode's final state")]


def _find_lenders(states: Floats, actions: Ints, stopped: Ints, continued: Ints) -> tuple[Ints, Ints]:
    """The `stopped` rows that share a state and an action with `continued` ones, and one of those for each."""
    keys = hash_rows(actions[:, None].astype(float), hash_rows(states))
    stopped, continued = (rows[np.argsort(keys[rows], kind="stable")] for rows in (stopped, continued))
    first, end = (np.searchsorted(keys[continued], keys[stopped], side=side) for side in ("left", "right"))
    turns = np.arange(len(stopped)) - np.searchsorted(keys[stopped], keys[stopped])
    found: Bools = end > first
    return stopped[found], continued[first[found] + turns[found] % (end - first)[found]]
