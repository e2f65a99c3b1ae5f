"""Measures `guided` against the obvious methods. docs/results.md reports the result.

Each fit adds a row to fits.csv, so a run resumes where it stopped.
"""

import argparse
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from rled.algos.base import Problem, fit_declared
from rled.data.records import Demonstrations
from rled.envs.base import Environment
from rled.envs.simulated.tables import REPORTING_SEEDS
from rled.envs.teachers import SLIP_RATE
from rled.experiment.tasks import FiniteTask, Task, make_task
from rled.files import write_text
from rled.plugin import Column, GreedyPolicy, Policy, StochasticPolicy
from rled.streams import stream
from rled.workflow.choices import Learner, from_yaml
from scripts.guided.cases import TEACHERS, Case, cases
from scripts.plain import PlainBoostedQ
from scripts.resuming import measured

_KEYS = ["family", "env", "index"]
_N_USELESS = 20


def fit(learner: str, problem: Problem, rng: np.random.Generator) -> Policy:
    """Some names stand for `guided` on changed tables."""
    if learner == "20 useless columns":
        return _with_useless_columns(problem, rng)
    if learner == "log alone":
        return fit("guided", replace(problem, demonstrations=None), rng)
    algorithm = PlainBoostedQ() if learner == "plain boosted Q" else Learner.of(learner).algorithm
    return fit_declared(algorithm, problem, rng).policy


def _with_useless_columns(problem: Problem, rng: np.random.Generator) -> Policy:
    (shown, log), noise = problem.tables(), np.random.default_rng(0)
    columns = (*problem.schema.columns, *(Column(f"noise{i}") for i in range(_N_USELESS)))

    def widened(states: np.ndarray) -> np.ndarray:
        return np.hstack([states, noise.normal(size=(len(states), _N_USELESS))])

    next_states, states = widened(log.next_states), widened(log.states)
    next_states[log.continues()] = states[1:][log.continues()[:-1]]
    tables = replace(shown, states=widened(shown.states)), replace(log, states=states, next_states=next_states)
    policy = fit("guided", Problem(replace(problem.schema, columns=columns, finite=False), problem.gamma, *tables), rng)
    return GreedyPolicy(lambda states: policy.scores(widened(states)))


def _demonstrations(task: Task, case: Case, teacher: Any) -> Demonstrations | None:
    count, steps, slips = case.shown
    slips = SLIP_RATE if teacher == "slipping" else slips
    rng = stream(task.seed, "expert", case.index)
    return task.follow(slips, count, steps, rng, teacher).as_demonstrations() if count else None


def _random_loss(task: Task) -> float:
    """A simulated task's loss is 1 for random play already."""
    if not isinstance(task, FiniteTask):
        return 1.0
    return task.loss(StochasticPolicy(lambda states: np.ones((len(states), task.mdp.dynamics.n_actions))))


def measure(case: Case, seed: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    task, rows = make_task(from_yaml("env", case.env, case.settings, Environment), seed, case.index), []
    count, steps, noise = case.logged
    with threadpool_limits(1):
        log = replace(task.follow(noise, count, steps, stream(seed, "log", case.index)), action_probabilities=None)
        for learner in case.learners:
            problem = task.describe(_demonstrations(task, case, learner if learner in TEACHERS else "own"), log)
            started = time.process_time()
            policy = fit("guided" if learner in TEACHERS else learner, problem, stream(seed, "fit", case.index))
            row = {key: getattr(case, key) for key in _KEYS} | {"learner": learner}
            row["seconds"] = time.process_time() - started
            rows.append(row | {"loss": task.loss(policy) / _random_loss(task)})
    return rows


def summarise(fits: pd.DataFrame) -> pd.DataFrame:
    """Each learner's mean loss, and its difference from that of its cases' first learner."""
    fits = fits.assign(difference=fits.loss - fits.groupby(_KEYS).loss.transform("first"))
    is_pooled = ~fits.family.isin(["control", "the paper's", "finite", "stories"])
    return (
        fits.groupby([fits.family.where(is_pooled, fits.env), "learner"], sort=False)
        .agg(
            n=("loss", "size"),
            loss=("loss", "mean"),
            difference=("difference", "mean"),
            standard_error=("difference", "sem"),
            least_difference=("difference", "min"),
            seconds=("seconds", "median"),
        )
        .round(3)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=6, help="of each family of tables; the others scale with it")
    parser.add_argument("--family", default="", help="only those whose name holds this")
    parser.add_argument("--seed", type=int, default=REPORTING_SEEDS[4], help="use one below 1000 to develop")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=Path("outputs/guided"))
    options = parser.parse_args()
    trials = {
        (case.family, case.env, case.index): partial(measure, case, options.seed)
        for case in cases(options.tasks)
        if options.family in case.family
    }
    summary = summarise(measured(options.out / "fits.csv", _KEYS, trials, options.jobs))
    write_text(options.out / "summary.csv", summary.to_csv())
    print(summary.to_string())


if __name__ == "__main__":
    main()
