"""How well estimates from logs hold against true values. docs/results.md reports the result.

Each task gives several policies and several fresh logs, and each policy is judged on each log.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from rled.algos.base import fit_declared
from rled.api.choices import Learner, from_yaml
from rled.envs.base import Environment
from rled.envs.simulated.tables import REPORTING_SEEDS
from rled.experiment.exact import exact_value
from rled.experiment.rollouts import roll_out_policy
from rled.experiment.tasks import FiniteTask, Task, make_task
from rled.files import write_text
from rled.ope.evaluator import Evaluator
from rled.ope.results import LEVEL, Verdict
from rled.ope.targets import Target
from rled.policies.kinds import GreedyPolicy, Policy, StochasticPolicy
from rled.policies.scorers import TableScores
from rled.streams import stream


@dataclass(frozen=True)
class Case:
    """A log of `episodes` cut after `steps`. `noise` is the chance of a random action; None is the own log."""

    env: str
    episodes: int
    steps: int
    noise: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    roll_outs: int = 0


def table(decisions: int, episodes: int, steps: int, roll_outs: int) -> Case:
    return Case("table", episodes, steps, None, {"decisions": decisions}, roll_outs)


FAMILIES = {
    "one decision": [
        *(table(1, episodes, 1, 60_000) for episodes in (500, 2000, 5000, 1000)),
        Case("campaign", 3000, 1, roll_outs=200_000),
    ],
    "short episodes": [
        *(table(decisions, 6000 // decisions, decisions, 15_000) for decisions in (2, 3, 5, 8)),
        Case("retention", 800, 12, roll_outs=20_000),
    ],
    "long or endless": [
        *(
            table(decisions, episodes, steps, 4000)
            for decisions, episodes, steps in [(30, 250, 30), (0, 200, 40), (0, 1000, 8)]
        ),
        Case("maintenance", 150, 52, roll_outs=5000),
        Case("churn", 300, 40, 0.5, roll_outs=10_000),
    ],
    "finite": [
        Case("garnet", 400, 5, 1.0),
        Case("garnet", 200, 50, 0.3),
        Case("garnet", 4000, 5, 1.0, {"side": 4, "actions": 3}),
        Case("highway", 4000, 5, 1.0),
        Case("subscriptions", 1000, 24),
        Case("maze", 400, 20, 0.6),
        Case("inventory", 300, 20, 1.0),
        Case("sepsis", 3000, 100),
    ],
    "control": [
        Case("cartpole", 200, 100, 1.0, roll_outs=100),
        Case("cartpole", 30, 200, 0.3, roll_outs=100),
        Case("acrobot", 50, 200, 0.3, roll_outs=100),
        Case("mountaincar", 30, 200, 1.0, roll_outs=100),
        Case("beam", 200, 100, 0.6, roll_outs=2000),
        Case("swing", 80, 100, 0.5, roll_outs=2000),
        Case("lander", 200, 100, 0.4, roll_outs=2000),
    ],
}


def policies(task: Task, case: Case, algo: str, rng: np.random.Generator) -> Iterator[tuple[str, Policy]]:
    """A learned policy, a constant, and a threshold on the column that best tells its two commonest actions apart."""
    shown, log = task.follow(0.0, 5, min(case.steps, 20), rng), task.follow(case.noise, case.episodes, case.steps, rng)
    problem = task.describe(shown.as_demonstrations(), log)
    learned, one_hot = fit_declared(Learner.of(algo).algorithm, problem, rng).policy, np.eye(problem.schema.n_actions)
    yield algo, learned
    actions = learned.act(log.states)
    first, second = np.argsort(-np.bincount(actions, minlength=len(one_hot)), kind="stable")[:2]
    yield "constant", GreedyPolicy(lambda states: one_hot[np.full(len(states), first)])
    is_high = log.states > (medians := np.nan_to_num(np.nanmedian(log.states, axis=0)))
    links = ((actions == first) - (actions == first).mean()) @ is_high + 1e-3 * is_high.std(axis=0)
    column = np.abs(links).argmax()
    low, high = (second, first) if links[column] > 0 else (first, second)
    yield "threshold", GreedyPolicy(lambda states: one_hot[np.where(states[:, column] > medians[column], high, low)])


def truth(task: Any, case: Case, policy: Policy | None) -> float:
    """The value of a policy, or of the log's behaviour."""
    if isinstance(task, FiniteTask):
        own = StochasticPolicy(TableScores.of(task.mdp.dynamics.states, task.chances(case.noise)))
        return exact_value(task.mdp, policy or own)
    simulation, policy = task.simulator, policy or StochasticPolicy(partial(task.chances, case.noise))
    steps = None if simulation.schema.horizon else round(6 / (1 - simulation.gamma))

    def play(actor: Any, count: int, horizon: int | None, rng: np.random.Generator) -> Any:
        return simulation.play(actor, count, steps, rng)

    return float(roll_out_policy(play, policy, simulation.gamma, case.roll_outs, task.seed).discounted.mean())


def trials(family: str, index: int, n_logs: int, algo: str, seed: int) -> list[dict[str, Any]]:
    case = FAMILIES[family][index % len(FAMILIES[family])]
    task, rows = make_task(from_yaml("env", case.env, case.settings, Environment), seed, index), []
    with threadpool_limits(1):
        judged = dict(policies(task, case, algo, stream(seed, "policies", index)))
        values, behaviour = [truth(task, case, policy) for policy in judged.values()], truth(task, case, None)
        for number in range(n_logs):
            log = task.follow(case.noise, case.episodes, case.steps, stream(seed, "log", index, number))
            log = replace(log, action_probabilities=None) if number % 2 else log
            problem = task.describe(log.as_demonstrations(), log)
            evaluator = Evaluator(problem.schema, log, problem.gamma, number)
            targets = [Target.of(policy.act, log, problem.schema.n_actions) for policy in judged.values()]
            for name, value, found in zip(judged, values, evaluator.assess(targets), strict=True):
                own, gain = evaluator.value_interval(found.value, LEVEL), evaluator.gain_interval(found.gain, LEVEL)
                traits = getattr(getattr(task, "simulator", None), "traits", None)
                rows.append(
                    {"family": family, "env": case.env, "task": index, "log": number, "policy": name}
                    | {"hidden": bool(traits and traits.hidden) or case.env == "retention", "method": found.method}
                    | {"supported": not found.doubt(), "verdict": str(Verdict.of(gain, "", found.doubt()))}
                    | {"value": value, "estimate": own.estimate, "low": own.ci_low, "high": own.ci_high}
                    | {
                        "gain": value - behaviour,
                        "gain_estimate": gain.estimate,
                        "gain_low": gain.ci_low,
                        "gain_high": gain.ci_high,
                    }
                )
    return rows


def measures(rows: pd.DataFrame) -> pd.Series:
    """A standard error here is the root mean squared error of one policy's estimates over its task's logs."""
    slack, cell = 1e-6 * rows.value.abs(), [rows.family, rows.task, rows.policy]
    errors, gain_errors = (
        np.sqrt((misses**2).groupby(cell).transform("mean"))
        for misses in (rows.estimate - rows.value, rows.gain_estimate - rows.gain)
    )
    is_better, answers = rows.verdict == "better", rows.supported & (errors > slack)
    return pd.Series(
        {
            "logs": len(rows.groupby(["family", "task", "log"])),
            "supported": rows.supported.mean(),
            "value_covered": rows.value.between(rows.low - slack, rows.high + slack).mean(),
            "gain_covered": rows.gain.between(rows.gain_low - slack, rows.gain_high + slack).mean(),
            "width_ratio": ((rows.high - rows.low) / (3.29 * errors))[answers].median(),
            "relative_error": (rows.estimate / rows.value - 1).abs().median(),
            "false_better": is_better[rows.gain <= slack].mean(),
            "clear_gains_found": is_better[
                rows.supported & (rows.gain > slack) & (rows.gain >= 4 * gain_errors)
            ].mean(),
        }
    )


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    parts = {family: part for family, part in rows.groupby("family", sort=False)}  # noqa: C416
    parts["with hidden differences"] = rows[rows.hidden]
    parts |= {f"{family}: {env}": part for (family, env), part in rows.groupby(["family", "env"], sort=False)}
    return pd.DataFrame({name: measures(part) for name, part in parts.items() if len(part)}).T.round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20, help="in each family")
    parser.add_argument("--logs", type=int, default=10, help="for each task; every other one lacks the probabilities")
    parser.add_argument("--families", nargs="+", default=list(FAMILIES), choices=list(FAMILIES))
    parser.add_argument("--algo", default="guided")
    parser.add_argument("--seed", type=int, default=REPORTING_SEEDS[1], help="use one below 1000 to develop")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=Path("outputs/calibration"))
    options = parser.parse_args()
    jobs = [
        delayed(trials)(family, index, options.logs, options.algo, options.seed)
        for family in options.families
        for index in range(options.tasks)
    ]
    rows = pd.DataFrame([row for rows in Parallel(options.jobs)(jobs) for row in rows])
    write_text(options.out / "estimates.csv", rows.to_csv(index=False, float_format="%.6g"))
    write_text(options.out / "summary.csv", summarise(rows).to_csv(index_label="tasks"))
    print(summarise(rows).to_string())


if __name__ == "__main__":
    main()
