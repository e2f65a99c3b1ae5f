"""The default learner beside the obvious methods, with both sides on the same two cores."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from rled.algos.base import Algorithm, fit_declared
from rled.algos.guided import Guided
from rled.envs.simulated.tables import REPORTING_SEEDS, TableTask
from rled.experiment.tasks import make_task
from rled.parallel import on_cores
from scripts.bench.measuring import Row, in_turn, ratio, seconds_of
from scripts.plain import PlainBoostedQ, XLearner

_TRAITS = {"columns": 25, "actions": 4, "reward": "normal", "effect": 0.3, "churn": False, "log_noise": 0.4}


class _Race:
    """Fits on one log, and the loss of each learner."""

    def __init__(self, n_rows: int, decisions: int) -> None:
        self._task = make_task(TableTask(decisions=decisions, episodes=2000, **_TRAITS), REPORTING_SEEDS[0], 0)
        log = self._task.follow(None, n_rows // decisions, decisions, np.random.default_rng(0))
        self._problem, self._losses = self._task.describe(None, log), dict[str, float]()

    def time(self, learner: Algorithm, n_cores: int) -> float:
        fits = []
        with on_cores(n_cores), threadpool_limits(n_cores, "openmp"):
            seconds = seconds_of(lambda: fits.append(fit_declared(learner, self._problem, np.random.default_rng(0))))
        self._losses[type(learner).__name__] = self._task.loss(fits[0].policy)
        return seconds

    @property
    def losses(self) -> str:
        return "loss " + " / ".join(f"{loss:.3f}" for loss in self._losses.values())


def cores(quick: bool, folder: Path) -> Iterator[Row]:
    n_rows = 5000 if quick else 100_000
    _Race(800, 8).time(Guided(), 2)
    race = _Race(n_rows, 8)
    timers = [(Guided(), 2), (PlainBoostedQ(20, n_jobs=2), 2), (Guided(), 1)]
    ours, plain, alone = in_turn([partial(race.time, *each) for each in timers], 1 if quick else 2)
    work = f"Time of `guided`, {n_rows:,} rows × 25 columns, 8 decisions"
    yield ratio(work, "plain boosted fitted Q", ours, plain, at_most=1, note=race.losses)
    yield ratio("Its speed-up on two cores", "one core", alone, ours, at_least=1.6)
    for size in (n_rows // 20, n_rows):
        race = _Race(size, 1)
        ours, plain = in_turn([partial(race.time, each, 2) for each in (Guided(), XLearner(n_jobs=2))], 3)
        work = f"Time of `guided`, {size:,} rows × 25 columns, one decision"
        yield ratio(work, "an X-learner on LightGBM", ours, plain, at_most=2, note=race.losses)
