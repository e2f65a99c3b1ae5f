"""Each decision's reward, from a column that may be for its own row, the row before, or the whole episode."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, total_by
from rled.errors import RledError
from rled.io.notes import Note
from rled.io.rows.links import Links
from rled.io.table import Table


@dataclass(frozen=True, eq=False)
class Rewards:
    """Each decision's reward (N,), NaN where it is missing, and the `links` as the rewards show them.

    If they are `outcomes`, they stand on their episodes' last decisions, after which nothing follows.
    """

    values: Floats
    links: Links
    are_outcomes: bool = False


class RewardColumn:
    """`values` (N,) are the `column`'s numbers."""

    def __init__(self, table: Table, column: str, values: Floats, links: Links) -> None:
        self._table, self._column, self._values, self._links = table, column, values, links
        self._is_missing = table[column].missing()
        self._rows, self._starts = links.decisions
        self._ends = np.roll(self._starts, -1)
        self._episodes = np.cumsum(self._starts) - 1

    def read(self, reward_for: str | None) -> Rewards:
        if reward_for == "previous":
            return self._moved_up()
        if reward_for == "episode":
            return self._as_outcomes()
        return Rewards(self._with_final_rewards(), self._links)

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
            message = "the rewards of rows with no action are added to those of the decisions before them"
            self._table.notes.append(Note(message, self._column))
        return values
