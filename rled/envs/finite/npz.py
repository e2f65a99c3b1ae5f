"""The user's own finite MDP, from an .npz file. docs/environments.md lists its arrays."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray
from scipy import sparse

from rled.arrays import Bools, Floats
from rled.data.archive import read_arrays
from rled.data.index import distinct
from rled.data.schema import Schema
from rled.envs.base import Environment, file_digest
from rled.errors import RledError, unknown
from rled.mdp.model import SUM_TOLERANCE, Dynamics, FiniteMDP, RewardFeatures, check_shape

NUMBERS = (
    "transitions",
    "transition_indices",
    "transition_probabilities",
    "rewards",
    "start",
    "terminal",
    "states",
    "features",
    "behaviour",
)
NAMES = ("state_names", "action_names", "feature_names")
MAX_ACTIONS = 1024
MAX_COLUMNS = 1024
MAX_PAIRS = 10_000_000
MAX_NONZEROS = 50_000_000
MAX_MAGNITUDE = 1e30  # sums must not overflow, and some learners work in single precision

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class NpzFile(Environment):
    """With γ = 1, every policy must end its episodes."""

    path: str | None = None
    gamma: Annotated[float, Meta(gt=0, le=1)] = 0.99

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        arrays = read_arrays(self._path())
        try:
            return _mdp(arrays, self.gamma)
        except RledError as error:
            raise RledError(f"{self.path}: {error}") from None

    def fingerprint(self) -> str:
        return file_digest(self._path())

    def _path(self) -> str:
        if not self.path:
            raise RledError("env=npz needs a file: add env.path=my_mdp.npz")
        return self.path


def _mdp(arrays: Arrays, gamma: float) -> FiniteMDP:
    _check_contents(arrays)
    n_states, n_actions = _sizes(arrays)
    terminal = _terminal(arrays, n_states)
    states = _table(arrays, "states", n_states) if "states" in arrays else np.arange(n_states, dtype=float)[:, None]
    if len(distinct(states)[0]) < n_states:
        raise RledError("states holds the same row twice, so a policy could not tell them apart")
    start = arrays.get("start", ~terminal / np.count_nonzero(~terminal))
    check_shape("start", start, (n_states,))
    if start[terminal].any():
        raise RledError("start gives a chance to a terminal state")

    actions = _names(arrays, "action", n_actions) if "action_names" in arrays else range(n_actions)
    schema = Schema.numeric(_names(arrays, "state", states.shape[1]), actions)
    dynamics = Dynamics(schema, states, _transitions(arrays, n_states, n_actions), start.astype(float), terminal)
    if gamma == 1:
        _check_episodes_end(dynamics)
    rewards, outcome_rewards = _rewards(arrays["rewards"], dynamics)
    features = _features(arrays, states) if gamma < 1 else None  # feature expectations need a discount
    return FiniteMDP(dynamics, rewards, gamma, outcome_rewards, features, _behaviour(arrays, dynamics))


def _check_contents(arrays: Arrays) -> None:
    for name, array in arrays.items():
        if name == "gamma":
            raise RledError("the discount is a setting, not an array: leave gamma out and add env.gamma=0.99")
        if name not in NUMBERS + NAMES:
            raise unknown("array", name, NUMBERS + NAMES)
        if array.dtype.kind not in ("U" if name in NAMES else "biuf"):
            raise RledError(f"{name} must hold {'text' if name in NAMES else 'real numbers'}, not {array.dtype.name}")
        # Only the dense (S, A, S) arrays are read without a copy of their zeros.
        if (np.count_nonzero(array) if array.ndim == 3 else array.size) > MAX_NONZEROS:
            raise RledError(f"{name} passes the limit of {MAX_NONZEROS:,} entries")
        if name in NUMBERS and not np.isfinite(array).all():
            raise RledError(f"{name} holds a missing or infinite value")
        if name in NUMBERS and max(float(array.max(initial=0)), -float(array.min(initial=0))) > MAX_MAGNITUDE:
            raise RledError(f"{name} must lie between -{MAX_MAGNITUDE:g} and {MAX_MAGNITUDE:g}")
    if "rewards" not in arrays:
        raise RledError("it has no array named rewards")
    if {name for name in arrays if name.startswith("transition")} not in ({NUMBERS[0]}, set(NUMBERS[1:3])):
        raise RledError("it needs either transitions, or both transition_indices and transition_probabilities")


def _sizes(arrays: Arrays) -> tuple[int, int]:
    """S and A, checked before anything of their size is allocated."""
    rewards = arrays["rewards"]
    if not (1 <= rewards.ndim <= 3 and rewards.size):
        raise RledError(f"rewards must have the shape (S,), (S, A) or (S, A, S), not {rewards.shape}")
    if "transitions" in arrays:
        shape = arrays["transitions"].shape
        if len(shape) != 3 or shape[0] != shape[2] or 0 in shape:
            raise RledError(f"transitions must have the shape (S, A, S), not {shape}")
        n_states, n_actions = shape[:2]
    else:
        indices = arrays["transition_indices"]
        if indices.shape[1:] != (3,) or indices.dtype.kind not in "iu" or not indices.size:
            raise RledError("transition_indices must hold rows of three integers: state, action and next state")
        n_states, n_actions = len(rewards), rewards.shape[1] if rewards.ndim > 1 else int(indices[:, 1].max()) + 1
    if n_actions > MAX_ACTIONS or n_states * n_actions > MAX_PAIRS:
        raise RledError(
            f"{n_states:,} states with {n_actions:,} actions pass the limit of {MAX_ACTIONS:,} actions "
            f"or {MAX_PAIRS:,} pairs"
        )
    if n_actions < 1:
        raise RledError("transition_indices holds a negative action")
    check_shape("rewards", rewards, (n_states, n_actions, n_states)[: rewards.ndim])
    return n_states, n_actions


def _transitions(arrays: Arrays, n_states: int, n_actions: int) -> sparse.csr_array:
    if "transitions" in arrays:
        indices = np.argwhere(arrays["transitions"])
        probabilities = arrays["transitions"][tuple(indices.T)]
    else:
        indices, probabilities = arrays["transition_indices"], arrays["transition_probabilities"]
        check_shape("transition_probabilities", probabilities, (len(indices),))
        faults = np.flatnonzero(((indices < 0) | (indices >= (n_states, n_actions, n_states))).any(axis=1))
        if len(faults):
            raise RledError(
                f"row {faults[0]} of transition_indices is {indices[faults[0]].tolist()}, but there are "
                f"{n_states:,} states and {n_actions:,} actions, counted from 0"
            )
    if ((probabilities < 0) | (probabilities > 1 + SUM_TOLERANCE)).any():
        raise RledError("a transition's probability is not between 0 and 1")
    states, actions, successors = indices[probabilities > 0].astype(np.int64).T
    entries = probabilities[probabilities > 0].astype(float), (states * n_actions + actions, successors)
    return sparse.csr_array(entries, (n_states * n_actions, n_states))  # adds up an entry that is listed twice


def _rewards(rewards: NDArray[Any], dynamics: Dynamics) -> tuple[Floats, Floats | None]:
    """The expected rewards (S, A) and, where they depend on the next state, those of each outcome."""
    shape = dynamics.n_states, dynamics.n_actions
    if rewards.ndim < 3:
        return np.broadcast_to(rewards.reshape(len(rewards), -1).astype(float), shape), None
    steps = dynamics.transitions.tocoo()
    outcome_rewards = rewards[*np.divmod(steps.row, dynamics.n_actions), steps.col].astype(float)
    expected = np.bincount(steps.row, steps.data * outcome_rewards, steps.shape[0])
    return expected.astype(float).reshape(shape), outcome_rewards


def _terminal(arrays: Arrays, n_states: int) -> Bools:
    terminal = arrays.get("terminal", np.zeros(n_states))
    check_shape("terminal", terminal, (n_states,))
    if not np.isin(terminal, (0, 1)).all() or terminal.all():
        raise RledError("terminal must hold true or false for each state, and false for at least one")
    return terminal.astype(bool)


def _features(arrays: Arrays, states: Floats) -> RewardFeatures:
    if "features" not in arrays:
        return RewardFeatures.indicators(states)
    values = _table(arrays, "features", len(states))
    if np.abs(values).max() > 1:
        raise RledError("features must lie between -1 and 1")
    return RewardFeatures(_names(arrays, "feature", values.shape[1]), states, values)


def _behaviour(arrays: Arrays, dynamics: Dynamics) -> Floats | None:
    if "behaviour" not in arrays:
        return None
    check_shape("behaviour", arrays["behaviour"], (dynamics.n_states, dynamics.n_actions))
    behaviour = np.where(dynamics.terminal[:, None], 1 / dynamics.n_actions, arrays["behaviour"].astype(float))
    faults = np.flatnonzero((behaviour < 0).any(axis=1) | (np.abs(behaviour.sum(axis=1) - 1) > SUM_TOLERANCE))
    if len(faults):
        raise RledError(f"behaviour in state {faults[0]} must hold probabilities that sum to 1")
    return behaviour


def _table(arrays: Arrays, name: str, n_states: int) -> Floats:
    """A row for each state. One column may be given as a plain list."""
    table = arrays[name][:, None] if arrays[name].ndim == 1 else arrays[name]
    if table.ndim != 2 or len(table) != n_states or not 1 <= table.shape[1] <= MAX_COLUMNS:
        raise RledError(f"{name} must have {n_states:,} rows and 1 to {MAX_COLUMNS:,} columns, not {table.shape}")
    return table.astype(float)


def _names(arrays: Arrays, kind: str, count: int) -> tuple[str, ...]:
    key = f"{kind}_names"
    if key not in arrays:
        return tuple(f"{kind}_{number}" for number in range(count))
    check_shape(key, arrays[key], (count,))
    names = tuple(arrays[key].tolist())
    if len(set(names)) < count:
        raise RledError(f"{key} holds the same name twice")
    return names


def _check_episodes_end(dynamics: Dynamics) -> None:
    """Strike out states until each one left has an action that is sure to stay among them."""
    endless = ~dynamics.terminal
    while endless.any():
        can_stay = (dynamics.transitions @ ~endless == 0).reshape(dynamics.n_states, -1).any(axis=1)
        if can_stay[endless].all():
            raise RledError(f"from state {endless.argmax()} a policy can go on for ever, so env.gamma must be below 1")
        endless = endless & can_stay
