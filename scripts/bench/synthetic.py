"""A continuous control task of any size, with 4 actions and a scripted expert."""

import numpy as np
import pandas as pd

from rled.arrays import Floats, Ints

N_COLUMNS, N_ACTIONS, HORIZON = 10, 4, 50
_PUSHES = 0.5 * np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]])


def drift(states: Floats) -> Floats:
    """The mean next state without a push. The first two columns are a position, which two others blow about."""
    following = 0.9 * states
    following[:, :2] += 0.3 * np.tanh(states[:, 2:4])
    return following


def expert(states: Floats) -> Ints:
    """The push that leaves the position nearest to the origin."""
    return (drift(states)[:, :2] @ _PUSHES.T).argmin(axis=1)


def step(states: Floats, actions: Ints, rng: np.random.Generator) -> tuple[Floats, Floats]:
    following = drift(states) + rng.normal(size=states.shape) * np.where(np.arange(states.shape[1]) < 2, 0.1, 0.4)
    following[:, :2] += _PUSHES[actions]
    return following, np.exp(-(following[:, :2] ** 2).sum(axis=1))


def table(n_rows: int, seed: int, *, by_expert: bool = False, n_columns: int = N_COLUMNS) -> pd.DataFrame:
    """Whole episodes of the expert, or of uniformly random actions."""
    rng, names = np.random.default_rng(seed), [f"x{i}" for i in range(n_columns)]
    states, steps = rng.normal(size=(n_rows // HORIZON, n_columns)), []
    for _ in range(HORIZON):
        actions = expert(states) if by_expert else rng.integers(N_ACTIONS, size=len(states))
        following, rewards = step(states, actions, rng)
        steps.append(np.column_stack([states, actions, rewards, following]))
        states = following
    columns = [*names, "action", "reward", *(f"next_{name}" for name in names)]
    frame = pd.DataFrame(np.stack(steps, axis=1).reshape(-1, len(columns)), columns=columns).astype({"action": int})
    frame["episode"], frame["step"] = np.divmod(np.arange(len(frame)), HORIZON)
    if by_expert:
        return frame[["episode", "step", *names, "action"]]
    return frame.assign(action_probability=1 / N_ACTIONS)
