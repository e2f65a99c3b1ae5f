"""The columns of sampling weights and of counts."""

from dataclasses import replace

import numpy as np

from rled.arrays import Bools, Floats, count_distinct
from rled.data.index import hash_rows
from rled.data.records import Records, Transitions
from rled.data.weights import repeated
from rled.errors import RledError
from rled.io.cells.numbers import NumberReader
from rled.io.faults import Faults
from rled.io.notes import Note
from rled.io.roles.roles import Roles
from rled.io.rows.episodes import Timeline
from rled.io.table import Table

MAX_COUNTED_ROWS = 1_000_000


def read_weights(
    role: str, table: Table, roles: Roles, numbers: NumberReader, faults: Faults, timeline: Timeline, decides: Bools
) -> Floats:
    """The numbers (N,) of the `role` "weight" or "count", which an episode's rows share."""
    column = roles.single[role]
    weights = numbers.read(column)
    faults.add(~(weights >= 0) & decides, column, "is not a number of 0 or more")
    if role == "count":
        faults.add((weights % 1 > 0) & decides, column, "is not a whole number; give sampling weights with --weight")
    elif "count" not in roles.single and (weights[decides] > 1).any() and not (weights[decides] % 1 > 0).any():
        table.notes.append(Note("taken as a sampling weight; if it counts identical rows, give it as --count", column))
    counts = ((weights >= 0) & decides)[timeline.order]
    rows, episodes = timeline.order[counts], np.cumsum(timeline.starts)[counts]
    differs = (np.diff(weights[rows]) != 0) & (np.diff(episodes) == 0)
    if timeline.is_given and differs.any():
        before, row = rows[differs.argmax() :][:2]
        raise RledError(
            f"{table.where(row, column)}: the {role} {table.shown(row, column)} differs from the "
            f"{table.shown(before, column)} of {table.unit} {table.place_name(table.places[before])}; "
            f"an episode's rows share one {role}"
        )
    return weights


def counted_out(records: Records, counts: Floats, each_for: float) -> Records:
    """Identical episodes, by the `counts` of the table's rows, as separate ones that stand for `each_for` at most."""
    if not records:
        return records
    own = counts[records.table_rows]
    copies = np.ceil(own / each_for).astype(int)
    numbers = np.arange(len(records)) if records.episodes is None else records.episodes
    weights = records.weights
    if each_for > 1:
        weights = own / copies * (1 if weights is None else weights)
    spread, copy = repeated(replace(records, episodes=numbers * (MAX_COUNTED_ROWS + 1), weights=weights), copies)
    return replace(spread, episodes=copy + np.asarray(spread.episodes))


def holds_means(log: Transitions, counts: Floats) -> bool:
    """Whether single decisions were summed up: no state and action has a second row, and the rewards are fractions."""
    if not (log and log.terminated.all() and (log.rewards % 1).any() and np.median(counts[log.table_rows]) > 1):
        return False
    known = [] if log.context is None else [each for each in log.context.values.T if len(np.unique(each)) < len(log)]
    cells = np.column_stack([log.states, log.actions, log.actions if log.units is None else log.units, *known])
    return count_distinct(hash_rows(cells)) == len(log)


def with_rates_spelled_out(log: Transitions) -> Transitions:
    """The copies of each row as successes and failures, in the shares that its reward gives."""
    _, firsts, rows, sizes = np.unique(np.asarray(log.table_rows), True, True, True)
    copies = np.arange(len(log)) - firsts[rows]
    successes = (np.abs(log.rewards) * sizes[rows] - copies).clip(0, 1)
    return replace(log, rewards=np.sign(log.rewards) * successes)
