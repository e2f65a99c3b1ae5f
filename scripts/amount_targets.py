"""Measures learning and estimates with amounts and several action columns. Writes amounts_PART.csv for each part."""

import argparse
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import rled
from rled.algos.base import Problem, fit_declared
from rled.algos.guided import Guided
from rled.envs.simulated.amounts import DoseTask
from rled.envs.simulated.control import Pendulum
from rled.envs.simulated.tables import REPORTING_SEEDS
from rled.experiment.tasks import SimulatedTask, make_task
from rled.files import write_text
from rled.ope.evaluation import evaluation_of
from rled.plugin import GreedyPolicy, Policy, StochasticPolicy
from rled.streams import stream
from rled.study.study import Study
from rled.study.target import Target
from scripts.plain import PlainBoostedQ

_N_BINS, _N_LOGS = 6, 12
Rows = list[dict[str, Any]]


def _task(seed: int, index: int, response: Any, decisions: int, episodes: int = 400) -> SimulatedTask:
    task = make_task(DoseTask(decisions=decisions, response=response, episodes=episodes), seed, index)
    assert isinstance(task, SimulatedTask)
    return task


def _problem(task: SimulatedTask, rows: int, steps: int, number: int = 0) -> Problem:
    log = task.follow(None, rows // steps, steps, stream(task.seed, "log", task.env_index, number))
    return Problem(task.simulator.schema, task.simulator.gamma, transitions=replace(log, action_probabilities=None))


def _on_bins(problem: Problem, rng: np.random.Generator) -> Policy:
    """`guided` on six labels of equally many rows, each of which stands for its median amount."""
    log = problem.tables()[1]
    bins = np.searchsorted(np.quantile(log.actions, np.arange(1, _N_BINS) / _N_BINS), log.actions)
    middles = np.array([int(np.median(log.actions[bins == number])) for number in range(_N_BINS)])
    schema = replace(problem.schema, actions=tuple("abcdef"), levers=())
    policy = fit_declared(Guided(), replace(problem, schema=schema, transitions=replace(log, actions=bins)), rng).policy
    return GreedyPolicy(lambda states: np.eye(problem.schema.n_actions)[middles[policy.act(states)]])


def learning(seed: int, index: int) -> Rows:
    decisions = (1, 4, 1, 8, 1, 0)[index % 6]
    task = _task(seed, index, ("peaked", "saturating")[index // 6 % 2], decisions)
    problem = _problem(task, (1500, 3000, 8000)[index // 2 % 3] if decisions == 1 else 8000, decisions or 25)
    as_number = replace(problem, schema=replace(problem.schema, levers=()))
    learners = {
        "guided": lambda rng: fit_declared(Guided(), problem, rng).policy,
        "bins": lambda rng: _on_bins(problem, rng),
        "lightgbm": lambda rng: fit_declared(PlainBoostedQ(), as_number, rng).policy,
    }
    row: dict[str, Any] = {"family": "one decision" if decisions == 1 else "several decisions"}
    for name, learn in learners.items():
        started = time.process_time()
        policy = learn(stream(seed, "fit", index))
        row[f"seconds_of_{name}"] = time.process_time() - started
        row[name] = task.loss(policy)
    return [row]


def estimating(seed: int, index: int) -> Rows:
    """One policy's gain on fresh logs. The ideal half-width is 1.645 times the estimates' spread over those."""
    response, decisions = ("peaked", "saturating", "flat")[index % 3], (1, 5)[index // 3 % 2]
    task, rows = _task(seed, 100 + index, response, decisions, 10_000), 3000 if decisions == 1 else 5000
    policy = fit_declared(Guided(), _problem(task, rows, decisions), stream(seed, "fit", index)).policy
    truth = task.mean_return(policy) - task.mean_return(
        StochasticPolicy(lambda states: task.probabilities(None, states))
    )
    results = []
    for number in range(1, 1 + _N_LOGS):
        problem = _problem(task, rows, decisions, number)
        log = problem.tables()[1]
        study = Study.of(problem.schema, log, problem.gamma, number)
        results.append(evaluation_of(study, Target.of(policy.act, log, problem.schema.n_actions), 0.9))
    gains = [result.gain for result in results if result.gain]
    ideal = 1.645 * np.std([gain.estimate for gain in gains], ddof=1)
    return [
        {
            "family": f"{response}, {'one decision' if decisions == 1 else 'several'}",
            "holds": gain.ci_low <= truth <= gain.ci_high,
            "width": (gain.ci_high - gain.ci_low) / 2 / ideal,
            "bias": (gain.estimate - truth) / ideal,
            "better": result.verdict == "better",
        }
        for result, gain in zip(results, gains, strict=True)
    ]


def combining(seed: int, index: int) -> Rows:
    """3 × 4 × 5 labels, whose effects add up and each follow one column."""
    rng, sizes, n_rows = stream(seed, "columns", index), (3, 4, 5), (2000, 5000)[index % 2]
    states, fresh = (pd.DataFrame(rng.normal(size=(n, 6))).add_prefix("x") for n in (n_rows, 5000))
    slopes = [0.4 * rng.normal(size=(2, size)) for size in sizes]

    def effects(rows: pd.DataFrame) -> list[np.ndarray]:
        return [own[0] + rows[[f"x{i}"]].to_numpy() * own[1] for i, own in enumerate(slopes)]

    def mean_of(rows: pd.DataFrame, levels: np.ndarray) -> np.ndarray:
        return sum(own[np.arange(len(rows)), taken] for own, taken in zip(effects(rows), levels, strict=True))

    levels = np.array([rng.integers(size, size=n_rows) for size in sizes])
    log = states.assign(reward=states.x3 + mean_of(states, levels) + rng.normal(size=n_rows))
    apart = rled.fit(
        log=log.assign(a=levels[0], b=levels[1], c=levels[2]), action="a,b,c", other_columns="before", quiet=True
    )
    joined = rled.fit(
        log=log.assign(action=[f"_{a}{b}{c}" for a, b, c in levels.T]), other_columns="before", quiet=True
    )
    choices = {
        "columns": list(apart.predict(fresh)),
        "labels": [list(map(int, each[1:])) for each in joined.predict(fresh)],
    }
    best, usual = (sum(pick(own, axis=1).mean() for own in effects(fresh)) for pick in (np.max, np.mean))
    losses = {name: (best - mean_of(fresh, np.array(own).T).mean()) / (best - usual) for name, own in choices.items()}
    return [{"family": "three columns"} | losses]


def swinging(seed: int, index: int) -> Rows:
    task = make_task(Pendulum(), seed, index)
    shown = task.follow(0.2, 3, 200, stream(seed, "expert", index)).as_demonstrations()
    problem = task.describe(shown, task.follow(1.0, 100, 200, stream(seed, "log", index)))
    problems = {"guided": problem, "cloning": replace(problem, transitions=None)}
    fits = {name: fit_declared(Guided(), each, stream(seed, "fit", index)) for name, each in problems.items()}
    return [{"family": "Pendulum"} | {name: task.loss(fit.policy) for name, fit in fits.items()}]


PARTS = {
    "learning": (learning, 24),
    "estimating": (estimating, 18),
    "combining": (combining, 6),
    "swinging": (swinging, 3),
}


def _quietly(part: str, seed: int, index: int) -> Rows:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        return PARTS[part][0](seed, index)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--tasks", type=int, help="at most, of each part")
    parser.add_argument("--seed", type=int, default=REPORTING_SEEDS[4])
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=Path("outputs/guided"))
    options = parser.parse_args()
    for part in options.parts:
        jobs = [delayed(_quietly)(part, options.seed, i) for i in range(PARTS[part][1])[: options.tasks]]
        table = pd.DataFrame([row for rows in Parallel(options.jobs)(jobs) for row in rows])
        write_text(options.out / f"amounts_{part}.csv", table.to_csv(index=False, float_format="%.4g"))
        means = {name: "median" if name == "width" else "mean" for name in table.columns[1:]}
        print(table.groupby("family").agg(means).round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
