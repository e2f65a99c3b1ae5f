"""`rled sample --sent`: what a made-up task pays for decisions that a policy made."""

import numpy as np
import pandas as pd

from rled.envs.simulated.process import Process
from rled.errors import RledError
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NumberReader
from rled.io.levers import read_actions
from rled.io.roles.roles import require
from rled.io.sources.header import Wanted
from rled.io.sources.opening import Source, open_table
from rled.io.spec import Spec


def outcomes_of(sent: Source, process: Process, cases: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The `cases` that were `sent` a decision, with its reward. `rng` must be the one that drew the cases."""
    spec, schema, key = Spec(), process.schema, f"{process.unit}_id"
    table = open_table(sent, "sent", Wanted(spec))
    ids = require(table, key, "that names each case (give it to predict's --keep)")
    column = require(table, "action", "of decisions")
    rows = pd.Index(cases[key]).get_indexer(table[ids].texts())
    if schema.levers:
        chosen = read_actions(schema.levers, table, [column], spec)
    else:
        chosen = Vocabulary(schema.actions).encode(table[column])
    for name, numbers, whose in (ids, rows, "cases of held_out.csv"), (column, chosen, "task's actions"):
        if (numbers < 0).any():
            row = int(numbers.argmin())
            raise RledError(f"{table.where(row, name)}: {table.shown(row, name)} is none of the {whose}")
    actions = np.zeros(len(cases), dtype=int)
    actions[rows] = chosen
    (step,) = process.play(lambda states, episodes, uniforms: actions, len(cases), 1, rng)
    log = cases.iloc[rows].assign(action=np.array(schema.actions)[chosen], reward=step.rewards[rows].round(12))
    if probabilities := table.find("action_probability"):
        return log.assign(action_probability=NumberReader(table, None).read(probabilities))
    return log.drop(columns="action_probability")
