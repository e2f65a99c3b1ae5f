"""Measure `guided` against its targets on finite states, and write targets.csv. docs/guided.md shows the result."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import rled
from rled.algos.base import fit_declared
from rled.api.choices import Learner
from rled.arrays import Floats
from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.envs.finite import everyday
from rled.envs.finite.garnet import Garnet
from rled.envs.finite.highway import Highway
from rled.envs.finite.sepsis import Sepsis
from rled.experiment.bootstrap import bootstrap_interval
from rled.experiment.exact import exact_value
from rled.experiment.summary import LEVEL, mean_interval
from rled.experiment.tasks import Dataset, FiniteTask, make_task
from rled.plugin import GreedyPolicy, Policy, StochasticPolicy, TableScores
from rled.reporting.tables import write_csv
from rled.streams import stream

SEED = 0
PAPER = ("residual1", "residual2", "apid", "classif", "lspi")
Row = dict[str, Any]
Case = tuple[FiniteTask, int]  # a task, and the number of a data set
Door = Callable[[str, FiniteTask, Dataset, int], Policy]


def through_pipeline(algo: str, task: FiniteTask, dataset: Dataset, index: int) -> Policy:
    rng = stream(SEED, "fit", task.env_index, index)
    return fit_declared(Learner.of(algo).algorithm, task.problem(dataset, index), rng).policy


def through_tables(algo: str, task: FiniteTask, dataset: Dataset, index: int) -> Policy:
    """Fit on two frames, as a user would, and ask for the action in every state, seen or not."""
    dynamics = task.mdp.dynamics
    schema, (shown, log) = dynamics.schema, task.problem(dataset, index).tables()
    outcomes = (
        _states(schema, log.next_states).add_prefix("next_").assign(reward=log.rewards, terminated=log.terminated)
    )
    tables = {"demos": _decisions(schema, shown), "log": _decisions(schema, log).join(outcomes)}
    policy = rled.fit(**tables, algo=algo, gamma=task.mdp.gamma, quiet=True)
    labels = policy.predict(_states(schema, dynamics.states))
    return GreedyPolicy(TableScores.of(dynamics.states, labels[:, None] == np.array(schema.actions)))


def _states(schema: Schema, states: Floats) -> pd.DataFrame:
    return pd.DataFrame(
        {
            column.name: np.array(column.categories)[values.astype(int)] if column.categories else values
            for column, values in zip(schema.columns, states.T, strict=True)
        }
    )


def _decisions(schema: Schema, rows: Decisions) -> pd.DataFrame:
    actions = np.array(schema.actions)[rows.actions]
    return _states(schema, rows.states).assign(action=actions, episode=rows.episodes, step=rows.steps)


def compare(name: str, target: float, cases: list[Case], dataset: Dataset, door: Door, rivals: tuple[str, ...]) -> Row:
    """The ratio of guided's mean loss to the best rival's, with a paired interval."""
    losses, seconds = {}, {}
    for algo in ("guided", *rivals):
        Learner.of(algo).algorithm.warm_up()
        started = time.process_time()
        policies = [door(algo, task, dataset, index) for task, index in cases]
        seconds[algo] = (time.process_time() - started) / len(cases)
        losses[algo] = np.array([task.loss(policy) for (task, _), policy in zip(cases, policies, strict=True)])
    rival = min(rivals, key=lambda algo: losses[algo].mean())
    own, other = losses["guided"], losses[rival]
    interval = bootstrap_interval(lambda i: own[i].mean(1) / other[i].mean(1), len(own), LEVEL, stream(SEED, "ratio"))
    return (
        {"task": name, "n": len(cases), "measure": "loss ratio", "target": target, "value": own.mean() / other.mean()}
        | dict(zip(("ci_low", "ci_high"), interval, strict=True))
        | {"guided": own.mean(), "rival": rival, "rival_value": other.mean()}
        | {"guided_cpu_seconds": seconds["guided"], "rival_cpu_seconds": seconds[rival]}
    )


def paper_tasks(n_fits: int) -> Iterator[Row]:
    against_paper = partial(compare, door=through_pipeline, rivals=PAPER)
    garnets = [(make_task(Garnet(), SEED, index), 0) for index in range(n_fits)]
    for horizon, target in ((5, 0.7), (50, 0.6)):
        yield against_paper(f"garnet, H_E={horizon}", target, garnets, Dataset(expert_horizon=horizon))
    highway = make_task(Highway(), SEED, 0)
    for horizon in (5, 20, 50):
        dataset = Dataset(expert_horizon=horizon, random_trajectories=50)
        yield against_paper(f"highway, H_E={horizon}", 0.4, [(highway, index) for index in range(n_fits)], dataset)


def small_tasks(n_fits: int) -> Iterator[Row]:
    dataset = Dataset(expert_horizon=5, random_trajectories=200)
    for environment in (*everyday.HELD_OUT, *everyday.DEVELOPMENT):
        name = environment.__name__.lower() + (", held out" if environment in everyday.HELD_OUT else "")
        cases = [(make_task(environment(), SEED, index), 0) for index in range(n_fits)]
        yield compare(name, 0.9, cases, dataset, through_tables, ("residual2", "clone"))


def sepsis(n_fits: int) -> Iterator[Row]:
    """The clinicians' episodes are the log, and there are no demonstrations."""
    task, dataset = (
        make_task(Sepsis(), SEED, 0),
        Dataset(random_trajectories=10_000, random_horizon=500, behaviour="own"),
    )
    mdp, survival, started = task.mdp, np.empty(n_fits), time.process_time()
    for index in range(n_fits):
        problem = replace(task.problem(dataset, index), demonstrations=None)
        fit = fit_declared(Learner.of("guided").algorithm, problem, stream(SEED, "fit", 0, index))
        survival[index] = exact_value(mdp, fit.policy)
    clinicians = StochasticPolicy(TableScores.of(mdp.dynamics.states, mdp.behaviour))
    yield (
        {"task": "sepsis", "n": n_fits, "measure": "survival", "target": 0.82, "value": survival.mean()}
        | dict(zip(("ci_low", "ci_high"), mean_interval(survival, np.zeros(n_fits, int), SEED), strict=True))
        | {"guided": survival.mean(), "rival": "clinicians", "rival_value": exact_value(mdp, clinicians)}
        | {"guided_cpu_seconds": (time.process_time() - started) / n_fits}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("outputs/leaderboard"), help="the result folder")
    warnings.filterwarnings("ignore", ".*categories that the policy has not seen")  # asked for on purpose
    out, rows = parser.parse_args().out, []
    for group in (small_tasks(16), paper_tasks(100), sepsis(16)):
        for row in group:
            print(f"{row['task']}: {row['measure']} {row['value']:.4f}, target {row['target']}", flush=True)
            rows.append(row)
            write_csv(out / "targets.csv", pd.DataFrame(rows).round(4))
