"""The layouts in which other libraries keep episodes as arrays, as arrays with a row for each decision."""

from typing import Any

import numpy as np

from rled.io.spec import OBSERVATION_NAMES, USUAL_NAMES
from rled.io.text import loose

Arrays = dict[str, Any]


def as_transitions(arrays: Arrays) -> Arrays:
    if {"obs", "acts", "indices", "terminal"} <= arrays.keys():
        return _from_indices(arrays)
    if {"obs", "actions", "episode_starts"} <= arrays.keys():
        return _from_starts(arrays)
    return _with_next_observations(arrays)


def _from_indices(arrays: Arrays) -> Arrays:
    """The library imitation's: `indices` cut the actions into episodes, and each has one more observation."""
    rows = np.arange(len(arrays["acts"]))
    episodes = np.searchsorted(arrays["indices"].astype(int), rows, side="right")
    n_episodes = len(arrays["indices"]) + 1
    if len(arrays["obs"]) != len(rows) + n_episodes or len(arrays["terminal"]) != n_episodes:
        return arrays
    is_last = np.diff(episodes, append=-1) != 0
    return {
        "episode": episodes,
        "obs": arrays["obs"][rows + episodes],
        "next_obs": arrays["obs"][rows + episodes + 1],
        "action": arrays["acts"],
        "terminated": is_last & arrays["terminal"].astype(bool)[episodes],
    } | ({"reward": arrays["rews"]} if "rews" in arrays else {})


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
