"""Whole runs: the paper at full size, workers, a large MDP and a large store."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from rled.experiment.plan import Plan, make_plans
from rled.experiment.records import Batch, Results
from rled.experiment.runner import execute
from rled.experiment.store import Store
from rled.reporting.final_stage import write_report
from scripts.bench.measuring import Row, cost_of, duration, in_turn, ratio, seconds_of

_DATASETS_IN_A_BATCH = 30  # for each of ten settings: what a worker gets through between two writes


def reproduce(quick: bool, folder: Path) -> Iterator[Row]:
    size = ["n_envs=1", "n_datasets=2"] if quick else []
    cost = cost_of("-m", "rled.run", "sweep=paper", "n_jobs=2", *size, _out(folder))
    n_fits = len((folder / "scores.csv").read_text().splitlines()) - 1
    yield Row("`make reproduce` on 2 workers, with its figures", "", [cost.seconds], " s", detail=f"{n_fits:,} fits")


def workers(quick: bool, folder: Path) -> Iterator[Row]:
    """From starting the workers to storing the last batch."""

    def run(n_jobs: int) -> float:
        shutil.rmtree(folder, ignore_errors=True)
        (plan,) = make_plans(["sweep=garnet_expert", f"n_envs={1 if quick else 20}", f"n_jobs={n_jobs}", _out(folder)])
        return seconds_of(partial(_execute, plan))

    times = in_turn([partial(run, 1), partial(run, 2)], 1 if quick else 2)
    yield ratio("Speed-up of 2 workers on a part of `sweep=garnet_expert`", "1 worker", *times, at_least=1.8)


def garnet(quick: bool, folder: Path) -> Iterator[Row]:
    """The job runs in the measured process itself, where the pipeline would give it to a worker."""
    dimensions = 4 if quick else 5
    script = f"""
from rled.experiment.jobs import Job, Score, Setting, run_batch
from rled.experiment.tasks import Dataset
from rled.algos.residual.boosting import Residual2
from rled.envs.finite.garnet import Garnet
setting = Setting("", "", "", Garnet(dimensions={dimensions}, side=10), Residual2(), Dataset(), 0)
(outcome,) = run_batch([Job(setting, 0, 0)])
assert isinstance(outcome, Score), outcome
"""
    costs, n_states = [cost_of("-c", script) for _ in range(1 if quick else 2)], 10**dimensions
    dense = 8 * n_states**2 / 1e9
    yield Row(
        f"Peak memory to build and solve a Garnet of {n_states:,} states, fit `residual2` and score it",
        f"one dense S×S array, {dense:g} GB",
        [cost.gigabytes for cost in costs],
        " GB",
        at_most=dense,
        detail=duration([cost.seconds for cost in costs]),
    )


def store(quick: bool, folder: Path) -> Iterator[Row]:
    """Rerun a finished run whose store holds made-up losses: find nothing missing, then write every table."""
    n_results = 100_000 if quick else 1_000_000
    plans = [_filled(folder / str(count), count) for count in (n_results, n_results // 10)]
    _resume(plans[1])
    times = in_turn([partial(seconds_of, partial(_resume, plan)) for plan in plans], 1 if quick else 3)
    n_files = sum(path.is_file() for path in Store(plans[0].out).folder.rglob("*"))
    work = f"Time to resume and summarise a store of {n_results:,} results"
    yield ratio(work, "a tenth of them", *times, at_most=13, note=f"{n_files:,} files")


def _filled(out: Path, n_results: int) -> Plan:
    grid = ["algo=residual1,residual2", "dataset.expert_horizon=5,10,20,35,50"]
    (plan,) = make_plans([*grid, f"n_envs={n_results // 100}", "n_datasets=10", _out(out)], multirun=True)
    rng, fits = np.random.default_rng(0), np.arange(n_results // len(plan.requests))
    for first in range(0, len(fits), _DATASETS_IN_A_BATCH):
        indices = [part.tolist() for part in np.divmod(fits[first : first + _DATASETS_IN_A_BATCH], 10)]
        results = [
            Results(request.key, request.label, *indices, *rng.random((2, len(indices[0]))).tolist())
            for request in plan.requests
        ]
        Store(out).add(Batch(results))
    return plan


def _resume(plan: Plan) -> None:
    _execute(plan)
    write_report(plan.out)


def _execute(plan: Plan) -> None:
    if failures := execute(plan):
        raise RuntimeError(str(failures[0]))


def _out(folder: Path) -> str:
    return f"out='{folder}'"
