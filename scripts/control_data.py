"""The data sets on which learners are compared on Gymnasium's control tasks."""

import numpy as np

from rled.algos.base import Problem
from rled.data.records import Demonstrations, Transitions
from rled.envs.control import Acrobot, CartPole, MountainCar
from rled.experiment.tasks import SimulatedTask
from rled.streams import stream

ENVIRONMENTS = {"cartpole": CartPole(), "acrobot": Acrobot(), "mountaincar": MountainCar()}
SHOWN_ROWS, EXPERT_NOISE, LOG_ROWS = 40, 0.2, 5000
WHOLE = 0  # as a horizon: until the episode ends


def control_task(name: str, seed: int) -> SimulatedTask:
    return SimulatedTask(ENVIRONMENTS[name].build(stream(seed, "env", 0)), seed, 0)


def control_tables(
    task: SimulatedTask, index: int, expert_horizon: int = 8, log_horizon: int = WHOLE
) -> tuple[Transitions, Transitions]:
    """The noisy expert's rows, still with their rewards, and the random log."""
    return (
        _first_rows(task, "expert", index, EXPERT_NOISE, SHOWN_ROWS, expert_horizon),
        _first_rows(task, "random", index, 1.0, LOG_ROWS, log_horizon),
    )


def control_problem(task: SimulatedTask, shown: Transitions, log: Transitions) -> Problem:
    demonstrations = Demonstrations(
        states=shown.states, actions=shown.actions, episodes=shown.episodes, steps=shown.steps
    )
    return task.describe(demonstrations, log)


def _first_rows(task: SimulatedTask, name: str, index: int, noise: float, n_rows: int, horizon: int) -> Transitions:
    count = max(1, n_rows // (horizon or 500))
    while len(rows := task.follow(noise, count, horizon, stream(task.seed, name, 0, index))) < n_rows:
        count += 1 + count * (n_rows - len(rows)) // len(rows)
    return rows.take(np.arange(n_rows))
