"""The paper's learners against their plain references, through the pipeline's own jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from rled.algos.base import Algorithm
from rled.algos.baselines.apid import APID
from rled.algos.residual.boosting import Classif, Residual1, Residual2
from rled.arrays import Ints
from rled.envs.finite.garnet import Garnet
from rled.experiment.jobs import Job, Score, Setting, run_batch
from rled.experiment.plan import make_plans
from rled.experiment.tasks import Dataset, make_task
from scripts.bench.measuring import Row, ratio, seconds_of
from scripts.bench.reference import AfreshAPID, PlainBoosting, Programme

_REFERENCES: dict[type, Algorithm] = {
    Classif: PlainBoosting("classif"),
    Residual1: PlainBoosting("residual1"),
    Residual2: PlainBoosting("residual2"),
    APID: AfreshAPID(),
}


def boosting(quick: bool, folder: Path) -> Iterator[Row]:
    rivals = {
        "the same loop in plain numpy on scikit-learn's trees": (_REFERENCES[Residual1], 30),
        "`algo.tree=sklearn`, which keeps the compiled subgradient and merged samples": (Residual1(tree="sklearn"), 12),
    }
    return _against("residual1", rivals, quick)


def apid(quick: bool, folder: Path) -> Iterator[Row]:
    rivals = {
        "building and solving each QP afresh with Clarabel": (_REFERENCES[APID], 5),
        "`algo.solver=clarabel`, which reuses and merges constraints": (APID(solver="clarabel"), None),
    }
    yield from _against("apid", rivals, quick)
    excesses = [_largest_excess(env_index) for env_index in range(1 if quick else 5)]
    yield Row(
        "`apid`'s criterion, on the worst QP of a fit", "Clarabel's optimum", excesses, " relative excess", at_most=1e-8
    )


def sample(quick: bool, folder: Path) -> Iterator[Row]:
    """Each repeat is a hundredth of the paper's sweeps: ten data sets of a Garnet, and one of the Highway."""
    (plan,) = make_plans(["sweep=paper"])
    ours = list(plan.settings.values())
    theirs = [_with(setting, _REFERENCES.get(type(setting.algorithm), setting.algorithm)) for setting in ours]

    def jobs(settings: list[Setting], repeat: int) -> list[Job]:
        garnets = [setting for setting in settings if isinstance(setting.environment, Garnet)]
        on_garnet = [Job(setting, repeat, index) for index in range(1 if quick else 10) for setting in garnets]
        return on_garnet + [Job(setting, 0, repeat) for setting in settings if setting not in garnets]

    _scores(jobs(ours, 99)[:: 1 if quick else 4])
    repeats = range(1 if quick else 3)
    times = [
        [seconds_of(partial(_scores, jobs(settings, repeat))) for settings in (theirs, ours)] for repeat in repeats
    ]
    work = "Speed-up of a sample of `make reproduce`: MDPs, data, fits and scores"
    yield ratio(
        work,
        "the same jobs on the two plain references",
        *zip(*times, strict=True),
        at_least=12,
        note=f"{len(jobs(ours, 0))} jobs",
    )


def _against(name: str, rivals: dict[str, tuple[Algorithm, int | None]], quick: bool) -> Iterator[Row]:
    """Each repeat is a Garnet, on whose data sets each learner is timed by its mean `fit_seconds`."""
    (ours,) = make_plans(["env=garnet", f"algo={name}"])[0].settings.values()
    settings = [ours, *(_with(ours, algorithm) for algorithm, _ in rivals.values())]
    _scores([Job(setting, 99, 0) for setting in settings])
    seconds: list[list[float]] = [[] for _ in settings]
    losses: list[list[float]] = [[] for _ in settings]
    for env_index in range(2 if quick else 7):
        for i, setting in enumerate(settings):
            scores = _scores([Job(setting, env_index, index) for index in range(2 if quick else 5)])
            seconds[i].append(fmean(score.fit_seconds for score in scores))
            losses[i] += [score.loss for score in scores]
    for i, (beside, (_, target)) in enumerate(rivals.items(), 1):
        note = f"loss {fmean(losses[i]):.3f} / {fmean(losses[0]):.3f}"
        yield ratio(
            f"Speed-up of `{name}` on a Garnet, H_E=50, L_R=300",
            beside,
            seconds[i],
            seconds[0],
            at_least=target,
            note=note,
        )


def _largest_excess(env_index: int) -> float:
    """Over a fit's programmes, the most by which our solution's criterion exceeds that of Clarabel's."""
    learner, problem = APID(), make_task(Garnet(), 0, env_index).problem(Dataset(), 0)
    projection, _ = learner.project(problem, np.random.default_rng(0))
    evaluate, excesses = learner.evaluator(problem, projection), []
    policy: Ints = np.zeros(len(projection.situations.states), dtype=int)
    for _ in range(learner.max_iterations):
        programme, weights = Programme(learner, problem, projection, policy), evaluate(policy)
        excesses.append(programme.criterion(weights) / programme.criterion(programme.solve()) - 1)
        policy = (projection.state_features @ weights.reshape(-1, projection.n_actions)).argmax(axis=1)
    return max(excesses)


def _with(setting: Setting, algorithm: Algorithm) -> Setting:
    return replace(setting, algorithm=algorithm, algo_key=repr(algorithm))


def _scores(jobs: Sequence[Job]) -> list[Score]:
    outcomes = run_batch(jobs)
    if failures := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        raise RuntimeError(failures[0])
    return [outcome for outcome in outcomes if isinstance(outcome, Score)]
