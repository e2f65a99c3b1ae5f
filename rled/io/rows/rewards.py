"""What a row's reward is for: its own decision, the one before it, or its whole episode."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Bools, Floats, Ints, total_by
from rled.errors import RledError
from rled.io.notes import Note
from rled.io.rows.lateness import follows_last_action
from rled.io.rows.links import Links
from rled.io.table import Table
from rled.io.text import quoted

_NEARLY_ALL = 0.95
_FEWEST_EPISODES = 5
_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Rewards:
    """Each decision's reward (N,), NaN where it is missing, and the `links` as the rewards show them.

    If they are `outcomes`, they stand on their episodes' last decisions, after which nothing follows.
    """

    values: Floats
    links: Links
    are_outcomes: bool = False


class RewardColumn:
    """`values` (N,) are the `column`'s numbers. Only the episodes with rows that are `logged` (N,) give evidence."""

    def __init__(self, table: Table, column: str, values: Floats, links: Links, logged: Bools) -> None:
        self._table, self._column, self._values, self._links = table, column, values, links
        self._is_missing = table[column].missing()
        self._rows, self._starts = links.decisions
        self._ends = np.roll(self._starts, -1)
        self._episodes = np.cumsum(self._starts) - 1
        self._tells = ~(self._starts & self._ends) & logged[self._rows]  # a lone row fits every layout

    def read(self, reward_for: str | None, states: Floats, actions: Ints) -> Rewards:
        if reward_for is None and self._links.knows_sequence:
            reward_for = self._guess(states, actions)
        if reward_for == "previous":
            return self._moved_up()
        if reward_for == "episode":
            return self._as_outcomes()
        return Rewards(self._with_final_rewards(), self._links)

    def _guess(self, states: Floats, actions: Ints) -> str:
        """Blanks settle it. Where only the numbers suggest another layout, the user has to say."""
        is_missing, tells = self._is_missing[self._rows], self._tells
        pays_finally = bool((self._links.is_final & ~self._is_missing).any())
        if (
            self._is_alone_filled(self._ends)
            or self._is_alone_filled(self._starts)
            or (is_missing.all() and pays_finally)
        ):
            self._note("each episode has one reward, which is taken for its outcome")
            return "episode"
        if self._repeats():
            raise self._error(
                "is the same on all the rows of an episode. If it is the episode's one outcome, give --reward-for "
                "episode; if each row earns it anew, give --reward-for row"
            )
        if _nearly_all(is_missing[self._starts & tells]) and _nearly_all(~is_missing[~self._starts & tells], fewest=0):
            self._note("episodes start with no reward, so each reward is taken to be for the row before")
            return "previous"
        if self._comes_late(states, actions):
            raise self._error(
                "follows the action of the row before, and not its own. If rewards are logged one row late, give "
                "--reward-for previous; if not, give --reward-for row"
            )
        return "row"

    def _is_alone_filled(self, rows: Bools) -> bool:
        is_missing = self._is_missing[self._rows]
        is_mostly_filled = 2 * is_missing[rows & self._tells].sum() < (rows & self._tells).sum()
        return (
            is_mostly_filled
            and _nearly_all(is_missing[~rows & self._tells])
            and not self._links.is_final[~self._is_missing & (self._values != 0)].any()
        )

    def _repeats(self) -> bool:
        values = np.where(self._tells, self._values[self._rows], np.nan)
        firsts = np.flatnonzero(self._starts)
        lows, highs = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
        has_several = total_by(self._episodes, ~np.isnan(values)) > 1
        is_same, pays = lows == highs, has_several & ((lows != 0) | (highs != 0))
        return _nearly_all(is_same[pays]) and len(np.unique(lows[has_several & is_same])) > 1

    def _comes_late(self, states: Floats, actions: Ints) -> bool:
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
        before = self._links.previous[rows]
        return follows_last_action(self._values[rows], states[rows], actions[rows], states[before], actions[before])

    def _moved_up(self) -> Rewards:
        """An episode's last row then has no reward of its own, and only gives the final state."""
        links, values = self._links, np.full(len(self._values), np.nan)
        has_previous = links.previous >= 0
        has_previous[self._rows[self._starts]] = False
        values[links.previous[has_previous]] = self._values[has_previous]
        is_last = np.zeros(len(values), dtype=bool)
        is_last[self._rows[self._ends & ~self._starts]] = True
        return Rewards(values, links.with_final(is_last & np.isnan(values) & has_previous))

    def _as_outcomes(self) -> Rewards:
        finals = np.flatnonzero(self._links.is_final)
        of_row = np.zeros(len(self._values), dtype=int)
        of_row[self._rows] = self._episodes
        rows = np.append(self._rows, finals)
        episodes, values = np.append(self._episodes, of_row[self._links.previous[finals]]), self._values[rows]
        paid = np.flatnonzero(np.nan_to_num(values))
        outcomes = np.where(total_by(episodes, ~np.isnan(values)) > 0, 0.0, np.nan)
        outcomes[episodes[paid]] = values[paid]
        if len(differing := paid[values[paid] != outcomes[episodes[paid]]]):
            row = int(rows[differing[0]])
            raise RledError(
                f"{self._table.where(row, self._column)}: {self._table.shown(row, self._column)} differs from a later "
                "reward of its episode, which can have only one outcome; keep one, or give a reward in every row"
            )
        rewards = np.where(np.isnan(self._values) & ~self._is_missing, np.nan, 0.0)  # a stray word stays a fault
        rewards[self._rows[self._ends]] += outcomes
        return Rewards(rewards, self._links, are_outcomes=True)

    def _with_final_rewards(self) -> Floats:
        """What a final row earns was earned by the decision before it."""
        values, pays = self._values.copy(), self._links.is_final & (np.nan_to_num(self._values) != 0)
        before = self._links.previous[pays]
        values[before] = np.where(self._is_missing[before], 0, values[before]) + values[pays]
        if pays.any():
            self._note("the rewards of rows with no action are added to those of the decisions before them")
        return values

    def _note(self, message: str) -> None:
        self._table.notes.append(Note(message, self._column))

    def _error(self, complaint: str) -> RledError:
        return RledError(f"{self._table.source}: {quoted(self._column)} {complaint}")


def _nearly_all(flags: Bools, fewest: int = _FEWEST_EPISODES) -> bool:
    return len(flags) >= fewest and flags.sum() >= _NEARLY_ALL * len(flags)
