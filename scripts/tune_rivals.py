"""Choose the defaults of `residual_tuned` and `pessimistic`, one setting at a time, on the development tasks.

The criterion is the mean over tasks of the log of the mean loss, so that no task's scale dominates.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from rled.algos.base import Algorithm, fit_declared
from rled.algos.baselines.pessimistic import Pessimistic
from rled.algos.residual.tuned import ResidualTuned
from rled.envs.finite import everyday
from rled.envs.finite.garnet import Garnet
from rled.envs.finite.highway import Highway
from rled.experiment.tasks import Dataset, make_task
from rled.streams import stream

SEED, N_FITS = 1000, 5
SETTINGS = [
    (Garnet(), Dataset(expert_horizon=20)),
    (Highway(), Dataset(expert_horizon=20, random_trajectories=50)),
    *((environment(), Dataset(expert_horizon=5, random_trajectories=200)) for environment in everyday.DEVELOPMENT),
]
TASKS = [[make_task(environment, SEED, index) for index in range(N_FITS)] for environment, _ in SETTINGS]


@cache
def criterion(algorithm: Algorithm) -> float:
    losses = [
        [task.loss(fit_declared(algorithm, task.problem(dataset, 0), stream(SEED, "fit")).policy) for task in tasks]
        for tasks, (_, dataset) in zip(TASKS, SETTINGS, strict=True)
    ]
    return float(np.log(np.mean(losses, axis=1)).mean())


def tune(best: Any, choices: list[tuple[str, list[Any]]]) -> None:
    for key, values in choices:
        candidates = [replace(best, **{key: value}) for value in values]
        print(key, {getattr(one, key): round(float(np.exp(criterion(one))), 4) for one in candidates}, flush=True)
        best = min(candidates, key=criterion)
    print(best)


if __name__ == "__main__":
    tune(Pessimistic(), [("penalty", [0.0, 0.1, 0.3, 1.0, 3.0, 10.0])])
    tune(
        ResidualTuned(n_trees=100, step_size=1.0, step_decay=0.5, next_state_gradient=False, reward_scale=0.3),
        [
            ("reward_scale", [0.1, 0.3, 1.0, 3.0]),
            ("next_state_gradient", [False, True]),
            ("step_decay", [0.25, 0.5, 1.0]),
            ("step_size", [0.3, 1.0, 3.0]),
            ("max_depth", [None, 10, 6]),
            ("reward_scale", [0.1, 0.3, 1.0, 3.0]),
            ("n_trees", [30, 100, 300]),
        ],
    )
