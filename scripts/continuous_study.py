"""Measures `guided`, its parts and its rivals on continuous tasks. docs/guided-continuous.md reports the result.

Each fit adds its rows to fits.csv, so a run resumes where it stopped. summary.csv also covers d3rlpy.csv, if that is
in the same folder.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from rled.algos.base import Problem
from rled.algos.baselines.fqi import FQI
from rled.algos.guided import continuous
from rled.algos.guided.continuous.contest import Contest, surest_gain
from rled.api.choices import from_yaml
from rled.console import show_if_slow
from rled.envs.base import Environment
from rled.experiment.tasks import make_task
from rled.files import write_text
from rled.models.cloners import fit_forest, fit_logistic
from rled.policies.kinds import GreedyPolicy, Policy
from rled.streams import stream
from scripts.control_data import (
    ENVIRONMENTS,
    EXPERT_NOISE,
    LOG_ROWS,
    SHOWN_ROWS,
    control_problem,
    control_task,
    first_rows,
)

Judge = Callable[[Policy], float]

# Demonstration rows and their noise; log rows and the chance that the expert, who acts in the log, is random there.
CONDITIONS = {
    "standard": (SHOWN_ROWS, EXPERT_NOISE, LOG_ROWS, 1.0),
    "narrow_log": (SHOWN_ROWS, EXPERT_NOISE, LOG_ROWS, 0.05),
    "short_log": (100, 0.1, 300, 1.0),
    "log_alone": (0, 0.0, LOG_ROWS, 1.0),
}
TOYS = ("stock", "pump", "churn", "offer", "swing", "puddle", "lander", "beam")
KEYS = ["task", "condition", "dataset"]
COLUMNS = [*KEYS, "learner", "normalised_return", "fit_seconds"]


def data_set(name: str, condition: str, index: int, seed: int) -> tuple[Problem, Judge]:
    if name in ENVIRONMENTS:
        task = control_task(name, seed)
        return control_problem(task, index), lambda policy: 1 - task.loss(policy)
    task = make_task(from_yaml("env", name, {}, Environment), seed, 0)
    n_shown, slips, n_logged, log_noise = CONDITIONS[condition]
    shown = first_rows(task, "expert", index, slips, n_shown, 0).as_demonstrations() if n_shown else None
    log = first_rows(task, "random", index, log_noise, n_logged, 0)
    return task.describe(shown, log), lambda policy: 1 - task.loss(policy)


def measure_guided(problem: Problem, judge: Judge, rng: np.random.Generator) -> Iterator[tuple[str, float, float]]:
    """The fit, then what its contest would have chosen without a kind of candidate or without a safeguard."""
    contests, hold_contest = [], continuous.hold_contest

    def recorded(*arguments: Any) -> Contest:
        contests.append(hold_contest(*arguments))
        return contests[-1]

    start = time.process_time()
    with mock.patch.object(continuous, "hold_contest", recorded):
        policy = continuous.fit_continuous(problem, rng).policy
    seconds, (contest,) = time.process_time() - start, contests
    winners, returns = {"guided": contest.winner()}, contest.returns
    if problem.demonstrations:
        winners["guided without the log"] = 0
        winners["guided without doubt in the trials"] = surest_gain(returns.forecast)
        winners["guided without the error margin"] = int(returns.cautious.mean(axis=(1, 2)).argmax())
    for part in ("plan", "rules"):
        left = [number for number, name in enumerate(contest.names) if part not in name]
        winners[f"guided without the {part}"] = left[surest_gain(returns.cautious[left])]
    scores = {number: judge(replace(policy, scorer=contest.scorers[number])) for number in set(winners.values())}
    for name, number in winners.items():
        yield name, scores[number], seconds if name == "guided" else np.nan


def measure_rivals(problem: Problem, judge: Judge, rng: np.random.Generator) -> Iterator[tuple[str, float, float]]:
    schema, shown = problem.schema, problem.demonstrations
    rivals: dict[str, Callable[[], Policy]] = {"fqi": lambda: FQI().fit(problem, rng).policy}
    if shown:
        rivals["forest"] = lambda: GreedyPolicy(fit_forest(schema, shown, 0))
        rivals["logistic"] = lambda: GreedyPolicy(fit_logistic(schema, shown, 0))
    for name, train in rivals.items():
        start = time.process_time()
        policy = train()
        seconds = time.process_time() - start
        yield name, judge(policy), seconds


def summarise(fits: pd.DataFrame) -> pd.DataFrame:
    """Means, with `guided`'s lead on the same data sets and that lead's standard error."""
    guided = fits[fits.learner == "guided"].set_index(KEYS).normalised_return.rename("guided")
    fits = fits.join(guided, on=KEYS).assign(lead=lambda rows: rows.guided - rows.normalised_return)
    toys = fits[fits.task.isin(TOYS)].assign(task="all small tasks")
    groups = pd.concat([fits, toys]).groupby(["condition", "task", "learner"])
    return groups.agg(
        n=("normalised_return", "size"),
        normalised_return=("normalised_return", "mean"),
        guided_lead=("lead", "mean"),
        lead_error=("lead", "sem"),
        fit_seconds=("fit_seconds", "median"),
    ).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", nargs="+", choices=[*ENVIRONMENTS, *TOYS], default=[*ENVIRONMENTS, *TOYS])
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    parser.add_argument("--control-datasets", type=int, default=10, help="for each Gymnasium task")
    parser.add_argument("--datasets", type=int, default=2, help="for each small task and condition")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("outputs/continuous"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / "fits.csv"
    fits = pd.read_csv(path) if path.exists() else pd.DataFrame(columns=COLUMNS)
    rows, done = fits.to_numpy().tolist(), set(fits[[*KEYS, "learner"]].itertuples(index=False, name=None))
    cases = [
        (name, condition, index)
        for name in options.tasks
        for condition in (["standard"] if name in ENVIRONMENTS else options.conditions)
        for index in range(options.control_datasets if name in ENVIRONMENTS else options.datasets)
    ]
    measures = {"guided": measure_guided, "fqi": measure_rivals}  # by the first learner that each one reports
    for case in show_if_slow(sorted(cases, key=lambda case: case[2]), "data sets"):
        missing = [measure for first, measure in measures.items() if (*case, first) not in done]
        if not missing:
            continue
        problem, judge = data_set(*case, options.seed)
        for measure in missing:
            rows += [[*case, *row] for row in measure(problem, judge, stream(options.seed, "fit", 0, case[2]))]
        fits = pd.DataFrame(rows, columns=COLUMNS).sort_values(KEYS, kind="stable")
        write_text(path, fits.round(4).to_csv(index=False))
    tables = [pd.read_csv(table) for table in (path, options.out / "d3rlpy.csv") if table.exists()]
    summary = summarise(pd.concat(tables))
    write_text(options.out / "summary.csv", summary.to_csv())
    print(summary.to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
