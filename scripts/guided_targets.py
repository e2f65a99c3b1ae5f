"""Measures `guided` against the obvious methods. docs/results.md reports the result.

Each fit adds a row to fits.csv, so a run resumes where it stopped.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from rled.algos.base import Problem, fit_declared
from rled.api.choices import Learner, from_yaml
from rled.envs.base import Environment
from rled.envs.finite import everyday
from rled.envs.simulated.tables import REPORTING_SEEDS
from rled.experiment.exact import exact_value
from rled.experiment.tasks import FiniteTask, make_task
from rled.files import write_text
from rled.plugin import Column, GreedyPolicy, Policy
from rled.streams import stream
from scripts.plain import PlainBoostedQ, TunedTLearner

OBVIOUS = ("constant", "clone", "clone_all", "plain boosted Q")
PLAIN = {"plain boosted Q": PlainBoostedQ(), "T-learner": TunedTLearner()}
VARIANTS = ("log alone", "demonstrations alone", "20 useless columns", "one outlying reward", "other units and order")


@dataclass(frozen=True)
class Case:
    """The `shown` and `logged` tables, each as episodes, their most steps, and the chance of a random action."""

    family: str
    env: str
    index: int
    shown: tuple[int, int, float]
    logged: tuple[int, int, float | None]
    learners: tuple[str, ...]
    settings: dict[str, Any] = field(default_factory=dict)


def cases(count: int) -> Iterator[Case]:
    """Table tasks come with the generator's own log and expert. Every third also gets the variants."""
    for i in range(count):
        rivals = ("guided", *OBVIOUS, *(VARIANTS if i % 3 == 0 else ()))
        rows = (1000, 2500, 5000, 1500)[i % 4]
        yield Case(
            "one decision",
            "table",
            i,
            (40, 1, 0),
            (rows, 1, None),
            (*rivals, "T-learner"),
            {"decisions": 1, "episodes": 1000},
        )
        decisions = (2, 3, 5, 8, 12, 30, 0)[i % 7]
        steps, settings = decisions or 30, {"decisions": decisions, "episodes": 400}
        yield Case(
            "several decisions", "table", count + i, (6, steps, 0), (5000 // steps, steps, None), rivals, settings
        )
    small = (*everyday.HELD_OUT, *everyday.DEVELOPMENT)
    for i in range(max(count // 6, 1)):
        for environment in small:
            yield Case(
                "small finite",
                environment.__name__.lower(),
                i,
                (5, 5, 0),
                (200, 5, 1),
                ("guided", "clone", "plain boosted Q"),
            )
        for env, logged in ("cartpole", (220, 100, 1)), ("acrobot", (10, 500, 1)), ("mountaincar", (25, 200, 1)):
            yield Case("control", env, i, (5, 8, 0.2), logged, ("guided", "clone"), {"episodes": 10})
        learners = ("guided", "demonstrations alone", "rcal", "network")
        yield Case("LunarLander", "lunarlander", i, (3, 1000, 0), (170, 400, 0.45), learners)
    for i in range(max(count // 9, 1)):
        yield Case("ICU-Sepsis", "sepsis", i, (0, 1, 0), (10_000, 500, None), ("guided",))
        yield Case("stories", "subscriptions", i, (5, 24, 0), (1000, 24, None), ("guided", *OBVIOUS, *VARIANTS))
        yield Case("stories", "campaign", i, (40, 1, 0), (8000, 1, None), ("guided", *OBVIOUS))
        yield Case("stories", "retention", i, (8, 12, 0), (1200, 12, None), ("guided", *OBVIOUS), {"episodes": 2000})
        yield Case("stories", "maintenance", i, (4, 52, 0), (200, 52, None), ("guided", *OBVIOUS), {"episodes": 300})


def fit(learner: str, problem: Problem, rng: np.random.Generator) -> Policy:
    """A variant is `guided` on changed tables."""
    if learner not in VARIANTS:
        return fit_declared(PLAIN.get(learner) or Learner.of(learner).algorithm, problem, rng).policy
    schema, (shown, log), noise = problem.schema, problem.tables(), np.random.default_rng(0)
    if learner == "one outlying reward":
        rewards = np.where(
            np.arange(len(log)) == noise.integers(len(log)), 1000 * np.abs(log.rewards).max(), log.rewards
        )
        return fit("guided", replace(problem, transitions=replace(log, rewards=rewards)), rng)
    if learner.endswith("alone"):
        return fit(
            "guided", replace(problem, **{"demonstrations" if learner == "log alone" else "transitions": None}), rng
        )

    if learner == "20 useless columns":
        schema = replace(schema, columns=(*schema.columns, *(Column(f"noise{i}") for i in range(20))), finite=False)
    else:
        units = np.array(
            [1 if each.categories or each.name == "step" else 10.0 ** noise.integers(-3, 4) for each in schema.columns]
        )
        schema = replace(schema, columns=schema.columns[::-1])

    def change(states: np.ndarray) -> np.ndarray:
        if learner == "20 useless columns":
            return np.hstack([states, noise.normal(size=(len(states), 20))])
        return (states * units)[:, ::-1]

    next_states, states = change(log.next_states), change(log.states)
    next_states[log.continues()] = states[1:][log.continues()[:-1]]
    tables = replace(shown, states=change(shown.states)), replace(log, states=states, next_states=next_states)
    policy = fit("guided", Problem(schema, problem.gamma, *tables), rng)
    return GreedyPolicy(lambda states: policy.scores(change(states)))


def measure(case: Case, seed: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    task, rows = make_task(from_yaml("env", case.env, case.settings, Environment), seed, case.index), []
    with threadpool_limits(1):
        (n_shown, steps, slips), (n_logged, horizon, noise) = case.shown, case.logged
        shown = (
            task.follow(slips, n_shown, steps, stream(seed, "expert", case.index)).as_demonstrations()
            if n_shown
            else None
        )
        log = task.follow(noise, n_logged, horizon, stream(seed, "log", case.index))
        problem = task.describe(shown, replace(log, action_probabilities=None))
        for learner in case.learners:
            started = time.process_time()
            policy = fit(learner, problem, stream(seed, "fit", case.index))
            seconds, loss = time.process_time() - started, task.loss(policy)
            value = (
                exact_value(task.mdp, policy)
                if isinstance(task, FiniteTask)
                else task.best_return - loss * (task.best_return - task.random_return)
            )
            rows.append(
                {
                    "family": case.family,
                    "env": case.env,
                    "index": case.index,
                    "learner": learner,
                    "loss": loss,
                    "value": value,
                    "seconds": seconds,
                }
            )
    return rows


def summarise(fits: pd.DataFrame) -> pd.DataFrame:
    """Each learner's mean loss beside guided's on the same cases, and how often guided is within 0.05 of it."""
    keys = ["family", "env", "index"]
    best = (
        fits[fits.learner.isin(OBVIOUS)]
        .groupby(keys, as_index=False)
        .loss.min()
        .assign(learner="best obvious, case by case")
    )
    fits = pd.concat([fits, best]).join(fits[fits.learner == "guided"].set_index(keys).loss.rename("guided"), on=keys)
    fits = fits.assign(difference=fits.loss - fits.guided, close=fits.guided <= fits.loss + 0.05)
    means = {
        name: (column, "mean")
        for name, column in {"loss": "loss", "guided_loss": "guided", "within_0.05": "close", "value": "value"}.items()
    }
    return (
        fits.groupby(["family", "env", "learner"])
        .agg(n=("loss", "size"), **means, error_of_difference=("difference", "sem"), seconds=("seconds", "median"))
        .round(3)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tasks", type=int, default=18, help="of each kind of table task; other families scale with it"
    )
    parser.add_argument("--seed", type=int, default=REPORTING_SEEDS[1], help="use one below 1000 to develop")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=Path("outputs/guided"))
    options = parser.parse_args()
    path = options.out / "fits.csv"
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    done = {(row["family"], row["env"], row["index"]) for row in rows}
    jobs = [
        delayed(measure)(case, options.seed)
        for case in cases(options.tasks)
        if (case.family, case.env, case.index) not in done
    ]
    for new in Parallel(options.jobs, return_as="generator")(jobs):
        rows += new
        write_text(path, pd.DataFrame(rows).to_csv(index=False, float_format="%.5g"))
    write_text(options.out / "summary.csv", summarise(pd.DataFrame(rows)).to_csv())
    print(summarise(pd.DataFrame(rows)).to_string())


if __name__ == "__main__":
    main()
