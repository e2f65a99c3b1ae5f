"""What a row's reward is for. Blanks settle it; where only the numbers suggest another layout, the user has to say."""

import numpy as np

from rled.arrays import Bools, Floats, total_by
from rled.data.questions import Question
from rled.io.proposals.draft import Draft
from rled.io.rows.reader import RowReader
from rled.io.spec import to_paste
from rled.io.states import StateColumn, read_states
from rled.io.text import quoted

_NEARLY_ALL = 0.95
_FEWEST_EPISODES = 5
_MOST_ROWS = 20_000


def propose_reward_layouts(draft: Draft, reader: RowReader) -> None:
    """For the reward and for each further outcome."""
    reward = reader.reward_column
    for column in dict.fromkeys(filter(None, [reward, *reader.roles.outcomes])):
        if draft.spec.setting("reward_for", column):
            continue
        layout = _Layout(reader, column)
        if layout.has_one_an_episode():
            reason = "each episode has one reward, which is taken for its outcome"
            draft.set_for("reward_for", column, "episode", reason, True)
        elif layout.repeats():
            evidence = "It is the same on all the rows of an episode, and differs between episodes."
            cases = {"episode": "It is the episode's one outcome", "row": "Each row earns it anew"}
            _ask(draft, column, column == reward, evidence, cases)
        elif layout.starts_blank():
            reason = "episodes start with no reward, so each reward is taken to be for the row before"
            draft.set_for("reward_for", column, "previous", reason, True)
        elif layout.comes_late():
            evidence = "It follows the action of the row before, and not its own."
            cases = {"previous": "It is logged one row late", "row": "It is for the row's own decision"}
            _ask(draft, column, column == reward, evidence, cases)
        else:
            draft.set_for("reward_for", column, "row", "rows have their own")


def _ask(draft: Draft, column: str, is_reward: bool, evidence: str, cases: dict[str, str]) -> None:
    prefix = "" if is_reward else f"{column}="
    answers = tuple((case, to_paste("reward_for", prefix + layout)) for layout, case in cases.items())
    question = Question("reward_for", (column,), f"What is {quoted(column)} for?", evidence, answers)
    draft.ask(question, reward_for=(*draft.spec.reward_for, (column, next(iter(cases)))))


class _Layout:
    """Where a `column`'s values stand in the episodes. A lone row fits every layout, and so tells nothing."""

    def __init__(self, reader: RowReader, column: str) -> None:
        self._reader, self._links = reader, reader.links
        self._values, self._is_missing = reader.numbers.read(column), reader.table[column].missing()
        self._rows, self._starts = self._links.decisions
        self._ends = np.roll(self._starts, -1)
        self._episodes = np.cumsum(self._starts) - 1
        self._tells = ~(self._starts & self._ends) & reader.has_outcome[self._rows]

    def has_one_an_episode(self) -> bool:
        pays_finally = bool((self._links.is_final & ~self._is_missing).any())
        is_only_final = self._is_missing[self._rows].all() and pays_finally
        return self._is_alone_filled(self._ends) or self._is_alone_filled(self._starts) or bool(is_only_final)

    def starts_blank(self) -> bool:
        is_missing = self._is_missing[self._rows]
        firsts, others = is_missing[self._starts & self._tells], is_missing[~self._starts & self._tells]
        return _nearly_all(firsts) and _nearly_all(~others, fewest=0)

    def _is_alone_filled(self, rows: Bools) -> bool:
        is_missing = self._is_missing[self._rows]
        is_mostly_filled = 2 * is_missing[rows & self._tells].sum() < (rows & self._tells).sum()
        return (
            is_mostly_filled
            and _nearly_all(is_missing[~rows & self._tells])
            and not self._links.is_final[~self._is_missing & (self._values != 0)].any()
        )

    def repeats(self) -> bool:
        values = np.where(self._tells, self._values[self._rows], np.nan)
        firsts = np.flatnonzero(self._starts)
        lows, highs = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
        has_several = total_by(self._episodes, ~np.isnan(values)) > 1
        is_same, pays = lows == highs, has_several & ((lows != 0) | (highs != 0))
        return _nearly_all(is_same[pays]) and len(np.unique(lows[has_several & is_same])) > 1

    def comes_late(self) -> bool:
        """Whether first rows pay a constant, and the others for the row before."""
        firsts = self._values[self._rows[self._starts & self._tells]]
        rows = self._rows[~self._starts & self._tells]
        rows = rows[(self._links.previous[rows] >= 0) & ~np.isnan(self._values[rows])][:_MOST_ROWS]
        if (
            len(firsts) < _FEWEST_EPISODES
            or len(np.unique(firsts)) > 1
            or not len(rows)
            or not np.ptp(self._values[rows])
        ):
            return False
        from rled.io.proposals.lateness import follows_last_action  # slow to import

        before = self._links.previous[rows]
        reader = self._reader
        states, actions = self._states(), reader.table[reader.roles.single["action"]].coded[1]
        return follows_last_action(self._values[rows], states[rows], actions[rows], states[before], actions[before])

    def _states(self) -> Floats:
        reader, names = self._reader, self._reader.roles.state
        columns = [StateColumn.typed_by(reader.spec, name) for name in names]
        for column in columns:
            column.learn([reader.table[column.name]])
        return read_states(reader.table, names, columns, reader.numbers)


def _nearly_all(flags: Bools, fewest: int = _FEWEST_EPISODES) -> bool:
    return len(flags) >= fewest and flags.sum() >= _NEARLY_ALL * len(flags)
