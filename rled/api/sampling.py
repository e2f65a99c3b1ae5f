"""`rled.sample`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rled.api.choices import check_whole, from_yaml
from rled.arrays import Floats
from rled.data.records import Demonstrations, Transitions
from rled.data.schema import Schema
from rled.envs.base import Environment
from rled.errors import RledError
from rled.experiment.tasks import FiniteTask, make_task
from rled.files import write_text
from rled.io.table import MAX_ROWS
from rled.streams import stream

_STATES = 20


def sample(
    env: str | os.PathLike[str] = "subscriptions",
    *,
    demo_episodes: int = 5,
    log_episodes: int = 1000,
    horizon: int = 24,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, pd.DataFrame]:
    """Made-up tables from an environment, under the keys demos, log, held_out and states.

    The demonstrations come from its planner or scripted controller, and the logs from its own behaviour or, where
    it has none, from random actions.
    """
    most = MAX_ROWS // check_whole("horizon", horizon, 1, MAX_ROWS)
    check_whole("demo_episodes", demo_episodes, 1, most)
    check_whole("log_episodes", log_episodes, 1, most)
    task = make_task(from_yaml("env", env, settings or {}, Environment), check_whole("seed", seed, 0), 0)
    noise = None if isinstance(task, FiniteTask) and task.mdp.behaviour is not None else 1.0
    shown = task.follow(0.0, demo_episodes, horizon, stream(seed, "expert"))
    log, held_out = (task.follow(noise, log_episodes, horizon, stream(seed, name)) for name in ("log", "held out"))
    schema = task.describe(Demonstrations(states=shown.states, actions=shown.actions), log).schema
    rows = stream(seed, "states").permutation(len(held_out))[:_STATES]
    return {
        "demos": pd.DataFrame(_decisions(schema, shown)),
        "log": pd.DataFrame(_decisions(schema, log) | _outcomes(schema, log)),
        "held_out": pd.DataFrame(_decisions(schema, held_out) | _outcomes(schema, held_out)),
        "states": pd.DataFrame(_named(schema, held_out.states[rows])),
    }


def write_tables(tables: Mapping[str, pd.DataFrame], folder: str, force: bool) -> dict[Path, int]:
    """Write each table as CSV, and give the files with their numbers of rows."""
    paths = {name: Path(folder, f"{name}.csv") for name in tables}
    texts = {paths[name]: table.to_csv(index=False, lineterminator="\n") for name, table in tables.items()}
    for path, text in texts.items():
        if not force and path.is_file() and path.read_bytes() != text.encode():
            raise RledError(f"{path} exists; choose another folder with -o, or write over it with --force")
    for path, text in texts.items():
        write_text(path, text)
    return {paths[name]: len(table) for name, table in tables.items()}


def _decisions(schema: Schema, rows: Transitions) -> dict[str, Any]:
    actions = np.array(schema.actions)[rows.actions]
    return {"episode": rows.episodes, "step": rows.steps, **_named(schema, rows.states), "action": actions}


def _outcomes(schema: Schema, rows: Transitions) -> dict[str, Any]:
    return {
        "action_probability": rows.action_probabilities,
        "reward": rows.rewards.round(12),
        **_named(schema, rows.next_states, "next_"),
        "terminated": rows.terminated.astype(int),
        "truncated": (~rows.terminated & ~rows.continues()).astype(int),
    }


def _named(schema: Schema, states: Floats, prefix: str = "") -> dict[str, Any]:
    columns = {}
    for column, values in zip(schema.columns, states.T, strict=True):
        if column.categories is not None:
            values = np.array(column.categories)[values.astype(int)]
        elif np.array_equal(values, values.round()):
            values = values.astype(int)
        columns[prefix + column.name] = values
    return columns
