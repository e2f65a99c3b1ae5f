"""Measures `simplify`, `ask` and the marking of unfamiliar rows, through tables. Writes shipping.csv."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import rled
from rled.envs.finite import everyday
from rled.envs.simulated.tables import REPORTING_SEEDS, TableTask
from rled.experiment.tasks import FiniteTask, Task, make_task
from rled.files import write_text
from rled.io.translating import named_columns
from rled.plugin import GreedyPolicy, Schema, StochasticPolicy, Transitions
from rled.streams import stream


class Door:
    """A task's records as frames, and a fitted policy's loss."""

    def __init__(self, task: Task, schema: Schema) -> None:
        self.task, self.schema = task, schema

    def states(self, states: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(named_columns(self.schema, states))

    def decisions(self, rows: Transitions) -> pd.DataFrame:
        return self.states(rows.states).assign(action=np.array(self.schema.actions)[rows.actions])

    def log(self, rows: Transitions) -> pd.DataFrame:
        table = self.decisions(rows).assign(episode=rows.episodes, reward=rows.rewards, terminated=rows.terminated)
        return table.join(self.states(rows.next_states).add_prefix("next_"))

    def loss(self, policy: rled.FittedPolicy) -> float:
        labels = np.array(self.schema.actions)
        return self.task.loss(
            GreedyPolicy(lambda states: 1.0 * (policy.predict(self.states(states))[:, None] == labels))
        )


def table_door(seed: int, index: int) -> Door:
    settings = {
        "decisions": (1, 1, 3, 5)[index % 4],
        "columns": (8, 17, 24)[index % 3],
        "effect": (0.3, 0.6, 1.0)[index % 3],
    }
    task = make_task(TableTask(**settings, actions=2 + index % 3, expert_error=0, episodes=500), seed, index)
    return Door(task, task.simulator.schema)


def simplifying(seed: int, index: int) -> dict[str, Any]:
    door = table_door(seed, index)
    steps = door.schema.horizon.length
    rows, fresh = (door.task.follow(None, 3000 // steps, steps, stream(seed, name, index)) for name in ("log", "fresh"))
    policy = rled.fit(log=door.log(rows), gamma=1, other_columns="before", quiet=True)
    rules, logged = (
        rled.simplify(policy, door.log(rows), quiet=True),
        door.task.loss(StochasticPolicy(door.task.simulator.behaviour)),
    )
    marked = policy.decide(door.states(fresh.states), explain=True, quiet=True).unfamiliar.mean()
    return {
        "check": "simplify",
        "gain_kept": (logged - door.loss(rules)) / (logged - door.loss(policy)),
        "marked": marked,
    }


def asking(seed: int, index: int, is_finite: bool) -> dict[str, Any]:
    """Five demonstration rows and a short log, then 20 more rows: asked for, or as the expert goes."""
    if is_finite:
        task = make_task((*everyday.HELD_OUT, *everyday.DEVELOPMENT)[index % 12](), seed, index)
        door, steps, gamma = Door(task, task.mdp.dynamics.schema), 5, task.mdp.gamma
    else:
        door = table_door(seed, index)
        task, steps, gamma = door.task, door.schema.horizon.length, 1
    rows = task.follow(1.0 if is_finite else None, 500 // steps, steps, stream(seed, "log", index))
    shown, log = door.decisions(task.follow(0.0, 25, steps, stream(seed, "expert", index))), door.log(rows)
    common = {"log": log, "gamma": gamma, "other_columns": "before", "quiet": True}
    asked = rled.ask(rled.fit(shown[:5], **common), log, demos=shown[:5], quiet=True)[door.schema.names]
    known = task.mdp.dynamics.states if isinstance(task, FiniteTask) else rows.states
    chances = task.expert if isinstance(task, FiniteTask) else task.probabilities(0.0, known)
    answers = door.states(known).assign(action=np.array(door.schema.actions)[chances.argmax(axis=1)]).drop_duplicates()
    answered = pd.concat([shown[:5], answers.merge(asked.astype(answers.dtypes[asked.columns]))])
    losses = {
        name: door.loss(rled.fit(demos, **common)) for name, demos in (("asked", answered), ("ordinary", shown[:25]))
    }
    return {"check": "ask, finite" if is_finite else "ask, table", **losses}


def quietly(check: Any, *arguments: Any) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    return check(*arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=12)
    parser.add_argument("--seed", type=int, default=REPORTING_SEEDS[1])
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=Path("outputs/guided"))
    options = parser.parse_args()
    checks = [(simplifying,), (asking, True), (asking, False)]
    jobs = [delayed(quietly)(check, options.seed, i, *more) for check, *more in checks for i in range(options.tasks)]
    rows = pd.DataFrame(Parallel(options.jobs)(jobs))
    write_text(options.out / "shipping.csv", rows.round(4).to_csv(index=False))
    print(rows.groupby("check").agg(["mean", "median"]).round(3).to_string())


if __name__ == "__main__":
    main()
