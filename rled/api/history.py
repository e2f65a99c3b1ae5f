"""`--history`: summaries of each row's episode so far, as further columns of a table."""

from collections.abc import Sequence

import numpy as np

from rled.errors import RledError
from rled.features.history import one_row_later
from rled.features.screening import relevant_columns
from rled.io.cells.cells import Cells
from rled.io.cells.dates import holds_dates
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NumberReader
from rled.io.experience import Experience
from rled.io.faults import Faults
from rled.io.options import TableOptions
from rled.io.roles.roles import find_role, require, twin_of
from rled.io.rows.episodes import arrange
from rled.io.table import Table
from rled.policies.file import History
from rled.streams import stream

_MOST_ACTIONS = 8
_MOST_COLUMNS = 5
_WHY = "that --history reads: each row is decided from the earlier rows of its episode"


def history_for(experience: Experience, tables: Sequence[Table], options: TableOptions, seed: int) -> History:
    """Of the commonest actions, of the numbers that matter and move, and of the reward if every row has its own."""
    schema, log = experience.schema, experience.log
    rows = log or experience.demonstrations
    if options.stages or not rows.continues().any():
        raise RledError("--history needs episodes of several rows; name their column with --episode")
    commonest = np.argsort(-np.bincount(rows.actions), kind="stable")[:_MOST_ACTIONS]
    moves = (np.diff(np.nan_to_num(rows.states), axis=0) != 0)[rows.continues()[:-1]].any(axis=0)
    order = relevant_columns(log, 2 * _MOST_COLUMNS, stream(seed, "history")).tolist() if log else range(len(moves))
    numbers = [i for i in order if moves[i] and schema.columns[i].categories is None and i != schema.step_column]
    columns = [schema.names[i] for i in numbers[:_MOST_COLUMNS]]
    rewards = [(table, find_role(table, "reward", options.reward)) for table in tables]
    has_own = all(name and not table[name].blanks.any() for table, name in rewards)
    reward = rewards[-1][1] if has_own and options.reward_for != "episode" else None
    table, roles = experience.last_reader.table, experience.last_reader.roles.single
    has_dates = "step" in roles and holds_dates([table[roles["step"]]])
    actions = [schema.actions[action] for action in sorted(commonest)]
    return History(actions, columns, reward, roles.get("episode"), roles.get("step"), has_dates, roles["action"])


def add_history(
    table: Table, history: History, options: TableOptions, needed: Sequence[str] | None = None
) -> list[str]:
    """Give the table the summaries, or just the `needed` ones, and return their names. It may hold them already."""
    summaries = [each for each in history.summaries() if needed is None or each.name in needed]
    names = [each.name for each in summaries]
    if all(map(table.find, names)):
        return names

    roles = {role: find_role(table, role, getattr(options, role)) for role in ("episode", "step")}
    if not any(roles.values()):
        require(table, options.episode or "episode", _WHY)
    numbers = NumberReader(table, options.decimal)
    timeline = arrange(table, {role: name for role, name in roles.items() if name}, options, numbers, Faults(table))
    action = find_role(table, "action", options.action) or require(table, options.action or "action", _WHY)
    taken = Vocabulary(history.actions, options.exact_labels).encode(table[action])[timeline.order]
    columns = {
        name: np.nan_to_num(numbers.read(require(table, name, _WHY)))[timeline.order]
        for name in dict.fromkeys(each.column for each in summaries)
        if name
    }
    has_twins = options.next_state or any(twin_of(table, column) for column in table.columns)
    for summary in summaries:
        after = summary.after(timeline.starts, taken, columns.get(summary.column or ""))
        sides = {"": one_row_later(timeline.starts, after)} | ({"next_": after} if has_twins else {})
        for prefix, values in sides.items():
            cells = np.zeros(len(table))
            cells[timeline.order] = values.round(9)  # running sums leave rounding errors that depend on other episodes
            table.add(prefix + summary.name, Cells.of(cells))
    return names
