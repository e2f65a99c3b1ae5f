"""The data sets on which learners are compared on Gymnasium's control tasks."""

from functools import cache

import numpy as np

from rled.algos.base import Problem
from rled.data.records import Demonstrations, Transitions
from rled.envs.simulated.control import Acrobot, CartPole, MountainCar
from rled.experiment.tasks import SimulatedTask
from rled.streams import stream

ENVIRONMENTS = {"cartpole": CartPole(), "acrobot": Acrobot(), "mountaincar": MountainCar()}
SHOWN_ROWS, EXPERT_HORIZON, EXPERT_NOISE, LOG_ROWS = 40, 8, 0.2, 5000
WHOLE = 0  # as a horizon: until the episode ends


@cache
def control_task(name: str, seed: int) -> SimulatedTask:
    return SimulatedTask(ENVIRONMENTS[name].build(stream(seed, "env", 0)), seed, 0)


def control_tables(task: SimulatedTask, index: int) -> tuple[Transitions, Transitions]:
    """The noisy expert's rows, still with their rewards, and the random log."""
    return (
        first_rows(task, "expert", index, EXPERT_NOISE, SHOWN_ROWS, EXPERT_HORIZON),
        first_rows(task, "random", index, 1.0, LOG_ROWS, WHOLE),
    )


def control_problem(task: SimulatedTask, index: int) -> Problem:
    shown, log = control_tables(task, index)
    demonstrations = Demonstrations(
        states=shown.states, actions=shown.actions, episodes=shown.episodes, steps=shown.steps
    )
    return task.describe(demonstrations, log)


def first_rows(task: SimulatedTask, name: str, index: int, noise: float, n_rows: int, horizon: int) -> Transitions:
    count = max(1, n_rows // (horizon or 500))
    while len(rows := task.follow(noise, count, horizon, stream(task.seed, name, 0, index))) < n_rows:
        count += 1 + count * (n_rows - len(rows)) // len(rows)
    return rows.take(np.arange(n_rows))
