"""`--history`: summaries of each row's episode so far, as further columns of a table."""

from collections.abc import Sequence

import numpy as np

from rled.data.schema import Schema
from rled.errors import RledError
from rled.features.history import one_row_later
from rled.features.screening import relevant_columns
from rled.io.cells.cells import Cells
from rled.io.cells.dates import holds_dates
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NumberReader
from rled.io.experience import Experience
from rled.io.faults import Faults
from rled.io.roles.roles import find_role, require, twin_of
from rled.io.rows.episodes import arrange
from rled.io.sources.episode_names import episode_parts
from rled.io.spec import Spec
from rled.io.table import Table
from rled.policies.file import History
from rled.streams import stream

_MOST_ACTIONS = 8
_MOST_COLUMNS = 5
_MOST_BLANKS = 0.4  # with more, the reward is an episode's outcome
_WHY = "that --history reads: each row is decided from the earlier rows of its episode"


def history_for(experience: Experience, tables: Sequence[Table], spec: Spec, seed: int) -> History:
    """Of the commonest actions, of the numbers that matter and move, and of the reward if every row has its own."""
    schema, log = experience.schema, experience.log
    rows = log or experience.demonstrations
    if spec.stages or not rows.continues().any():
        raise RledError("--history needs episodes of several rows; name their column with --episode")
    commonest = np.argsort(-np.bincount(rows.actions), kind="stable")[:_MOST_ACTIONS]
    moves = (np.diff(np.nan_to_num(rows.states), axis=0) != 0)[rows.continues()[:-1]].any(axis=0)
    order = relevant_columns(log, 2 * _MOST_COLUMNS, stream(seed, "history")).tolist() if log else range(len(moves))
    numbers = [i for i in order if moves[i] and schema.columns[i].categories is None and i != schema.step_column]
    columns = [schema.names[i] for i in numbers[:_MOST_COLUMNS]]
    rewards = [(table, find_role(table, "reward", spec.reward)) for table in tables]
    has_own = all(name and table[name].blanks.mean() < _MOST_BLANKS for table, name in rewards)
    reward = rewards[-1][1] if has_own and spec.reward_for != "episode" and not spec.has_events else None
    table, roles = experience.source.table, experience.source.roles.single
    has_dates = "step" in roles and holds_dates([table[roles["step"]]])
    counter = experience.source.timeline.counter
    first = None if counter is None else float(counter[0])
    actions = [] if schema.levers else [schema.actions[action] for action in sorted(commonest)]
    columns += [lever.name for lever in schema.levers if not isinstance(lever.levels[0], str)]
    parts = episode_parts(table, spec)
    return History(
        actions, columns, reward, roles.get("episode"), roles.get("step"), has_dates, roles["action"], first, parts
    )


def add_history(table: Table, history: History, spec: Spec, needed: Sequence[str] | None = None) -> list[str]:
    """Give the table the summaries, or just the `needed` ones, and return their names. It may hold them already."""
    summaries = [each for each in history.summaries() if needed is None or each.name in needed]
    names = [each.name for each in summaries]
    if all(map(table.find, names)):
        return names

    roles = {role: find_role(table, role, getattr(spec, role)) for role in ("episode", "step")}
    if not any(roles.values()):
        require(table, spec.episode or "episode", _WHY)
    numbers = NumberReader(table, spec.decimal)
    timeline = arrange(table, {role: name for role, name in roles.items() if name}, spec, numbers, Faults(table))
    taken = np.zeros(len(table), dtype=int)
    if history.actions:
        action = find_role(table, "action", spec.action) or require(table, spec.action or "action", _WHY)
        taken = Vocabulary(history.actions, spec.exact_labels).encode(table[action])[timeline.order]
    columns = {
        name: np.nan_to_num(numbers.read(require(table, name, _WHY)))[timeline.order]
        for name in dict.fromkeys(each.column for each in summaries)
        if name
    }
    has_twins = spec.next_state or any(twin_of(table, column) for column in table.columns)
    for summary in summaries:
        after = summary.after(timeline.starts, taken, columns.get(summary.column or ""))
        sides = {"": one_row_later(timeline.starts, after)} | ({"next_": after} if has_twins else {})
        for prefix, values in sides.items():
            cells = np.zeros(len(table))
            cells[timeline.order] = values.round(9)  # running sums leave rounding errors that depend on other episodes
            table.add(prefix + summary.name, Cells.of(cells))
    return names


def check_whole_episodes(table: Table, history: History, spec: Spec, schema: Schema) -> None:
    """Each earlier row that the policy reads must be there, with its action and its reward."""
    used = [each for each in history.summaries() if each.name in schema.names]
    roles = {role: name for role in ("episode", "step") if (name := find_role(table, role, getattr(spec, role)))}
    if not roles or all(table.find(each.name) for each in used):
        return
    numbers, faults = NumberReader(table, spec.decimal), Faults(table)
    timeline = arrange(table, roles, spec, numbers, faults)
    is_earlier = np.zeros(len(table), dtype=bool)
    is_earlier[timeline.order] = ~np.roll(timeline.starts, -1)
    if history.first_step is not None and timeline.steps is not None and "step" in roles:
        is_late = np.zeros(len(table), dtype=bool)
        is_late[timeline.order] = np.where(
            timeline.starts, timeline.steps[timeline.order] > history.first_step, ~timeline.adjacent
        )
        faults.add(is_late, roles["step"], "comes without the earlier rows of its episode, which the policy reads")
    if (action := find_role(table, "action", spec.action)) and any(each.action is not None for each in used):
        is_unknown = Vocabulary(schema.actions, spec.exact_labels).encode(table[action]) < 0
        faults.add(is_unknown & is_earlier, action, "is none of the policy's actions, and a later row reads it")
    if (reward := table.find(history.reward or "")) and any(each.column == history.reward for each in used):
        faults.add(np.isnan(numbers.read(reward)) & is_earlier, reward, "is no number, and a later row reads it")
    faults.refuse()
