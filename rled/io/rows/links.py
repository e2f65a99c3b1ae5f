"""Which row follows which: episodes, their ends, and the rows that only give a final state."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Bools, Ints
from rled.io.rows.episodes import Timeline

_FEWEST_ROWS = 10
_SMALLEST_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Links:
    """All arrays (N,) are in the table's order. A row `is_final` if it closes an episode with a state alone.

    Unless the table `knows_sequence`, adjacent rows need have nothing to do with each other.
    """

    timeline: Timeline
    knows_sequence: bool
    terminated: Bools
    truncated: Bools
    is_final: Bools

    @cached_property
    def previous(self) -> Ints:
        """The row one step earlier, or -1."""
        order, adjacent = self.timeline.order, self.timeline.adjacent
        previous = np.full(len(self.is_final), -1)
        previous[order[adjacent]] = order[np.flatnonzero(adjacent) - 1]
        return previous

    @cached_property
    def is_last(self) -> Bools:
        """The last row with each episode's label."""
        is_last = np.zeros(len(self.is_final), dtype=bool)
        is_last[self.timeline.order] = np.roll(self.timeline.starts, -1)
        return is_last

    @property
    def ended(self) -> Bools:
        return self.terminated | self.truncated

    @cached_property
    def decisions(self) -> tuple[Ints, Bools]:
        """The rows that decide, in order, and which of them start an episode."""
        order = self.timeline.order
        starts = self.timeline.starts | np.roll((self.ended | self.is_final)[order], 1) | (not self.knows_sequence)
        decides = ~self.is_final[order]
        return order[decides], starts[decides]

    @cached_property
    def last_decisions(self) -> Bools:
        """Those that are not marked as time-outs."""
        rows, starts = self.decisions
        is_last = np.zeros(len(self.is_final), dtype=bool)
        is_last[rows[np.roll(starts, -1)]] = True
        return is_last & ~self.truncated

    @cached_property
    def is_early(self) -> Bools:
        """The decisions before the latest that the table reaches: by its steps, or else by the count in an episode."""
        rows, starts = self.decisions
        positions = np.arange(len(rows))
        times = (
            positions - np.maximum.accumulate(positions * starts)
            if self.timeline.steps is None
            else self.timeline.steps[rows]
        )
        is_early = np.zeros(len(self.is_final), dtype=bool)
        is_early[rows] = times < times.max()
        return is_early

    def closing_rows(self) -> Bools:
        """The rows that could be final: they follow another, and nothing follows them."""
        follows = (self.previous >= 0) & self.knows_sequence
        return follows & (self.is_last | self.ended | self.ended[self.previous])

    def with_final(self, is_final: Bools) -> "Links":
        """A mark on a final row belongs to the step that led to it."""
        is_final = self.is_final | (is_final & ~(is_final | self.is_final)[self.previous])
        terminated, truncated = self.terminated.copy(), self.truncated.copy()
        for marks in (terminated, truncated):
            marks[self.previous[marks & is_final]] = True
        return replace(self, terminated=terminated, truncated=truncated, is_final=is_final)

    def restarts(self) -> Bools:
        """The rows that come after the end of their episode."""
        return (self.previous >= 0) & self.ended[self.previous] & ~self.is_final & ~self.is_final[self.previous]

    def following(self, is_bad: Bools) -> Ints:
        """For each row, the row that holds its next state, or -1."""
        rows = np.flatnonzero((self.previous >= 0) & ~is_bad & ~self.is_final[self.previous] & ~self.restarts())
        following = np.full(len(is_bad), -1)
        following[self.previous[rows]] = rows
        return following

    def numbering(self, following: Ints) -> tuple[Ints, Ints]:
        """Episodes from 0 up, and steps that rise by one, or by two across a gap."""
        order = self.timeline.order
        before = np.roll(order, 1)
        is_linked = following[before] == order
        is_over = (self.ended | self.is_final)[before] | (not self.knows_sequence)
        starts = self.timeline.starts | (is_over & ~is_linked)
        clock = np.cumsum(np.where(is_linked, 1, 2))
        episodes, steps = np.zeros((2, len(following)), dtype=np.int64)
        episodes[order] = np.cumsum(starts) - 1
        steps[order] = clock - clock[starts][episodes[order]]
        return episodes, steps


def overstates_ends(n_stopped: int, n_ended: int, n_continued: int) -> bool:
    """Whether it matters to leave out the rows at which a record stops with no next state.

    A last row that terminates is always a transition. Leaving out those that do not overstates the chance of
    ending: twofold where records stop after two steps.
    """
    return min(n_stopped, n_ended) >= _FEWEST_ROWS and n_stopped > _SMALLEST_SHARE * n_continued
