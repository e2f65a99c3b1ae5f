"""The column that says how many episodes a row or an episode stands for."""

from dataclasses import replace

import numpy as np

from rled.arrays import Bools, Floats
from rled.data.records import Records
from rled.data.weights import repeated
from rled.errors import RledError
from rled.io.cells.numbers import NumberReader
from rled.io.episodes import Timeline
from rled.io.faults import Faults
from rled.io.roles import Roles
from rled.io.table import Table

MAX_COUNTED_ROWS = 1_000_000


def read_weights(
    table: Table, roles: Roles, numbers: NumberReader, faults: Faults, timeline: Timeline, decides: Bools
) -> Floats | None:
    if "weight" not in roles.single:
        return None
    column = roles.single["weight"]
    weights = numbers.read(column)
    faults.add(~(weights >= 0) & decides, column, "is not a number of 0 or more")
    counts = ((weights >= 0) & decides)[timeline.order]
    rows, episodes = timeline.order[counts], np.cumsum(timeline.starts)[counts]
    differs = (np.diff(weights[rows]) != 0) & (np.diff(episodes) == 0)
    if timeline.is_given and differs.any():
        before, row = rows[differs.argmax() :][:2]
        raise RledError(
            f"{table.where(row, column)}: the weight {table.shown(row, column)} differs from the "
            f"{table.shown(before, column)} of {table.unit} {table.place_name(table.places[before])}; "
            "an episode's rows share one weight"
        )
    return weights


def counted_out(records: Records, each_for: float) -> Records:
    """Weights that count identical episodes, as episodes of their own that each stand for `each_for` at most."""
    if records.weights is None or not records:
        return records
    copies = np.ceil(records.weights / each_for).astype(int)
    numbers = np.arange(len(records)) if records.episodes is None else records.episodes
    weights = None if each_for == 1 else records.weights / copies
    spread, copy = repeated(replace(records, episodes=numbers * (MAX_COUNTED_ROWS + 1), weights=weights), copies)
    return replace(spread, episodes=copy + np.asarray(spread.episodes))
