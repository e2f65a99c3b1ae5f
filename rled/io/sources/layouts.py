"""The layouts in which other libraries keep episodes as arrays, as arrays with a row for each decision."""

from typing import Any

import numpy as np

from rled.arrays import Bools, Ints
from rled.io.notes import Note
from rled.io.spec import OBSERVATION_NAMES, USUAL_NAMES, Spec
from rled.io.text import loose

Arrays = dict[str, Any]


def as_transitions(arrays: Arrays, spec: Spec, notes: list[Note]) -> Arrays:
    if {"obs", "acts", "indices", "terminal"} <= arrays.keys():
        return _from_indices(arrays, spec, notes)
    if {"obs", "actions", "episode_starts"} <= arrays.keys():
        return _from_starts(arrays)
    return _with_next_observations(arrays)


def _from_indices(arrays: Arrays, spec: Spec, notes: list[Note]) -> Arrays:
    """The library imitation's: `indices` cut the actions into episodes, and each has one more observation."""
    rows = np.arange(len(arrays["acts"]))
    episodes = np.searchsorted(arrays["indices"].astype(int), rows, side="right")
    n_episodes = len(arrays["indices"]) + 1
    if len(arrays["obs"]) != len(rows) + n_episodes or len(arrays["terminal"]) != n_episodes:
        return arrays
    is_last = np.diff(episodes, append=-1) != 0
    ends = _true_ends(arrays["terminal"].astype(bool), np.bincount(episodes, minlength=n_episodes), spec, notes)
    return {
        "episode": episodes,
        "obs": arrays["obs"][rows + episodes],
        "next_obs": arrays["obs"][rows + episodes + 1],
        "action": arrays["acts"],
        "terminated": is_last & ends[episodes],
    } | ({"reward": arrays["rews"]} if "rews" in arrays else {})


def _true_ends(is_terminal: Bools, lengths: Ints, spec: Spec, notes: list[Note]) -> Bools:
    """imitation calls time-outs terminal too, and only its pickled `infos` tell them apart.

    An episode that is shorter than another did not reach the time limit. The longest ones may have.
    """
    may_be_cut = is_terminal & (lengths == lengths.max())
    if spec.last_row == "terminated" or not may_be_cut.any():
        return is_terminal
    if not spec.last_row:
        notes.append(
            Note(
                f"imitation marks time-outs as terminal too, so episodes of the greatest length, {lengths.max():,}, "
                "are taken to go on; if they truly end, give --last-row terminated"
            )
        )
    return is_terminal & ~may_be_cut


def _from_starts(arrays: Arrays) -> Arrays:
    """Stable Baselines': `episode_starts` marks first rows, and `episode_returns` only sums the rewards up."""
    kept = {name: values for name, values in arrays.items() if name not in ("episode_starts", "episode_returns")}
    return kept | {"episode": np.cumsum(arrays["episode_starts"].astype(bool))}


def _with_next_observations(arrays: Arrays) -> Arrays:
    """One more observation than actions is the last next state."""
    lengths = [len(values) for name, values in arrays.items() if loose(name) in USUAL_NAMES["action"] and values.ndim]
    for name, values in list(arrays.items()) if lengths else ():
        if loose(name) in OBSERVATION_NAMES and values.shape[:1] == (lengths[0] + 1,):
            arrays[name], arrays[f"next_{name}"] = values[:-1], values[1:]
    return arrays
