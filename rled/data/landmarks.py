"""Landmarks: runs of rows that a log holds only once, so that a log which holds many of them has copied them.

Rows are compared on a decimal grid, and no landmark has a value that rounding could move to another cell. What a
fresh log would share by chance is estimated from the log's own repeats, as in the Good-Turing estimate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from rled.arrays import Bools, Floats, Ints, row_blocks
from rled.data.index import Hashes, hash_rows, scramble
from rled.data.records import Transitions

_MOST_LANDMARKS = 512
_RECORD = np.dtype([("run", "<u4"), ("cue", "<u4"), ("rivals", "<u4")])
_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_RARE_REPEATS = 0.05
_MOST_REPEATS = 0.5
_FEWEST_SINGLES = 0.2
_COPY_LEVEL = 1e-6
_REDRAW_LEVEL = 0.01
_BASE = 0x9E3779B97F4A7C15  # odd, so that it has an inverse modulo 2**64
_MOST_PLACES = 30

Rounding = Callable[[Floats], Floats]
Places = Annotated[int, msgspec.Meta(ge=1, le=_MOST_PLACES)]


class Grid(msgspec.Struct, frozen=True):
    """The numbers with at most so many decimals and so many significant digits."""

    decimals: Places = _MOST_PLACES
    digits: Places = _MOST_PLACES

    def rounded(self, values: Floats) -> Floats:
        """As a user would round."""
        scales = self._scales(values)
        return np.rint(values * scales) / scales

    def cells(self, values: Floats) -> Floats:
        """The nearest points of the grid. A tie goes up, even if single precision has left it a little short."""
        scales = self._scales(values)
        return np.floor(values * scales + 0.51) / scales

    def is_fragile(self, values: Floats) -> Bools:
        """Whether a value may change its cell when rounded to this grid or a finer one: 0.146 does, by way of 0.15."""
        scaled = values * self._scales(values)
        fractions = scaled - np.floor(scaled)
        return (fractions > 0.445) & (fractions < 0.51)

    def _scales(self, values: Floats) -> Floats | float:
        sizes = np.abs(values)
        small = 10.0 ** (self.digits - self.decimals - 1)  # below ten times this, only the decimals bind
        if not (sizes >= 10 * small).any():
            return 10.0**self.decimals
        exponents = np.floor(np.log10(np.fmax(sizes, small)))
        return 10.0 ** np.minimum(self.digits - 1 - exponents, self.decimals)


def hash_values(values: Floats, columns: list[int], rounding: Rounding) -> Hashes:
    """A name for each row of `values` (N, D), from its rounded `columns` in single precision."""
    hashes = np.empty(len(values), dtype=np.uint64)
    with np.errstate(over="ignore"):
        for block in row_blocks(len(values)):
            rounded = rounding(values[block][:, columns]).astype(np.float32)
            rounded[np.isnan(rounded)] = np.inf  # NaN has many bit patterns
            hashes[block] = hash_rows(rounded)
    return hashes


def hash_moves(log: Transitions, columns: list[int], rounding: Rounding) -> tuple[Hashes, Hashes]:
    """Names for each row's state, and for all of the row but its reward."""
    states = hash_values(log.states, columns, rounding)
    moves = scramble(states ^ log.actions.astype(np.uint64))
    if not log.terminated.all():
        moves += np.where(log.terminated, 0, hash_values(log.next_states, columns, rounding))
    return states, moves


@dataclass(frozen=True, eq=False)
class GriddedLog:
    """A log of N rows on a grid, in which a run of any width is named in constant time, by a polynomial hash.

    `states` and `rows` (N,) are names. `powers` (N,) weigh a row by its position, and `inverses` (N,) undo the weight
    of a run's first row.
    """

    log: Transitions
    columns: list[int]
    grid: Grid
    states: Hashes
    rows: Hashes
    powers: Hashes
    inverses: Hashes

    @classmethod
    def of(cls, log: Transitions, columns: list[int], grid: Grid) -> "GriddedLog":
        states, moves = hash_moves(log, columns, grid.cells)
        rows = scramble(moves ^ hash_values(log.rewards[:, None], [0], grid.cells))
        powers = np.full(len(log), _BASE, dtype=np.uint64).cumprod()
        inverses = np.full(len(log), pow(_BASE, -1, 2**64), dtype=np.uint64).cumprod()
        return cls(log, columns, grid, states, rows, powers, inverses)

    def stretches(self, spans_episodes: bool) -> tuple[Ints, Ints]:
        """For each row, the first and the last row of the stretch that its run must stay in."""
        if spans_episodes:
            return np.zeros(len(self.log), dtype=int), np.full(len(self.log), len(self.log) - 1)
        lasts = np.flatnonzero(~self.log.continues())
        lengths = np.diff(lasts, prepend=-1)
        return np.repeat(lasts + 1 - lengths, lengths), np.repeat(lasts, lengths)

    def runs(self, lasts: Ints) -> Hashes:
        """Names for the runs from each row to its row in `lasts`."""
        sums = self._running_sums(self.rows)
        return scramble((sums[lasts + 1] - sums[:-1]) * self.inverses)

    def cues(self, lasts: Ints) -> Hashes:
        """Names for the same runs up to their last state, without the action and the outcome that followed it."""
        sums = self._running_sums(self.rows)
        return scramble((sums[lasts] + (self.states * self.powers)[lasts] - sums[:-1]) * self.inverses)

    def alternate_runs(self, width: int) -> list[Hashes]:
        """Names for the runs of two logs, one of the even episodes and one of the odd."""
        parities = np.append(0, ~self.log.continues()[:-1]).cumsum() % 2
        halves = []
        for parity in (0, 1):
            rows = self.rows[parities == parity]
            sums = self._running_sums(rows)
            differences = sums[width:] - sums[:-width]
            halves.append(differences * self.inverses[: len(differences)])
        return halves

    def is_fragile(self, rows: Ints) -> Bools:
        log = self.log
        cells = np.ix_(rows, np.array(self.columns, dtype=int))
        next_states = np.where(log.terminated[rows, None], 0, log.next_states[cells])
        values = np.hstack([log.states[cells], next_states, log.rewards[rows, None]])
        return np.count_nonzero(self.grid.is_fragile(values), axis=1) > 0

    def _running_sums(self, rows: Hashes) -> Hashes:
        return np.append(np.uint64(0), (rows * self.powers[: len(rows)]).cumsum())


class Landmarks(msgspec.Struct, frozen=True):
    """A sample of the runs of `width` rows that a log holds once. Unless it `spans_episodes`, a run ends with its own.

    Each of the `records` holds 32 bits of a run's name, as many of its cue's, and the number of other runs with that
    cue. `repeats` is an upper limit on how often a fresh log of the same size holds a landmark, on average.
    """

    grid: Grid
    width: Annotated[int, msgspec.Meta(ge=1, le=_WIDTHS[-1])]
    spans_episodes: bool
    repeats: Annotated[float, msgspec.Meta(ge=0, le=_MOST_REPEATS)]
    records: Annotated[bytes, msgspec.Meta(min_length=1, max_length=_MOST_LANDMARKS * _RECORD.itemsize)]

    def __post_init__(self) -> None:
        if len(self.records) % _RECORD.itemsize:
            raise ValueError("a landmark is cut short")

    @classmethod
    def of(cls, gridded: GriddedLog, spans_episodes: bool) -> "Landmarks | None":
        """The landmarks of the narrowest width at which runs seldom repeat, or None if they always do."""
        firsts, lasts = gridded.stretches(spans_episodes)
        best = None
        for width in _WIDTHS:
            census = _Census.of(gridded, width, firsts, lasts)
            if spans_episodes and census.repeats <= _MOST_REPEATS and _is_sorted(gridded, width):
                continue
            if best is None or census.repeats < best.repeats:
                best = census
            if census.repeats <= _RARE_REPEATS or width > (lasts - firsts).max():
                break
        if best is None or best.repeats > _MOST_REPEATS:
            return None
        records = best.sample(gridded)
        if not records:
            return None
        return cls(gridded.grid, best.width, spans_episodes, round(best.repeats, 8), records)

    @property
    def knows_single_rows(self) -> bool:
        """Whether these landmarks need no help from the rows' order or from a finer grid."""
        return self.width == 1 and self.repeats <= _RARE_REPEATS

    def share_found(self, gridded: GriddedLog, size_ratio: float) -> float:
        """The share of the landmarks copied into a log `size_ratio` times as long, or 0 if chance explains it."""
        records = np.frombuffer(self.records, dtype=_RECORD)
        lasts = _run_ends(self.width, gridded.stretches(self.spans_episodes)[1])
        is_found = _counts(records["run"], gridded.runs(lasts).astype(np.uint32)) > 0
        has_cue = _counts(records["cue"], gridded.cues(lasts).astype(np.uint32)) > 0
        collisions = len(gridded.log) / 2**32
        chance = 1 - np.exp(-self.repeats * size_ratio - collisions)
        if not _exceeds_chance(is_found, chance, _COPY_LEVEL):
            return 0.0
        if _is_redrawn(has_cue[~is_found], records["rivals"][~is_found], size_ratio):
            return 0.0
        return float((is_found.mean() - chance) / (1 - chance))


@dataclass(frozen=True, eq=False)
class _Census:
    """The `runs` (N,) from each row to its row in `lasts` (N,), and the first rows of those that can be landmarks."""

    width: int
    lasts: Ints
    runs: Hashes
    singles: Ints
    repeats: float

    @classmethod
    def of(cls, gridded: GriddedLog, width: int, stretch_firsts: Ints, stretch_lasts: Ints) -> "_Census":
        lasts = _run_ends(width, stretch_lasts)
        runs = gridded.runs(lasts)
        # Landmarks do not overlap, so that each is separate evidence.
        starts = np.flatnonzero((np.arange(len(runs)) - stretch_firsts) % width == 0)
        starts = starts[np.argsort(runs[starts])]
        counts = _counts(runs[starts], runs)
        singles = starts[counts == 1]
        if len(singles) < _FEWEST_SINGLES * len(starts):  # too few to stand for the log
            return cls(width, lasts, runs, singles, np.inf)
        n_paired = int(np.count_nonzero(counts == 2))
        upper_limit = n_paired + 3 * (2 * n_paired) ** 0.5 + 3  # three standard errors, as they come two at a time
        return cls(width, lasts, runs, singles, upper_limit / len(singles))

    def sample(self, gridded: GriddedLog) -> bytes:
        """The records of the first singles, in the order of their names, that hold no fragile value."""
        starts = self.singles[: 32 * _MOST_LANDMARKS]
        for offset in range(self.width):
            starts = starts[~gridded.is_fragile(np.minimum(starts + offset, self.lasts[starts]))]
        starts = starts[:_MOST_LANDMARKS]
        cues = gridded.cues(self.lasts)
        records = np.empty(len(starts), dtype=_RECORD)
        records["run"] = self.runs[starts].astype(np.uint32)
        records["cue"] = cues[starts].astype(np.uint32)
        records["rivals"] = _counts(cues[starts], cues) - 1
        return records.tobytes()


def _run_ends(width: int, stretch_lasts: Ints) -> Ints:
    return np.minimum(np.arange(len(stretch_lasts)) + width - 1, stretch_lasts)


def _counts(wanted: Ints, among: Ints) -> Ints:
    ordered = np.sort(among)
    return np.searchsorted(ordered, wanted, side="right") - np.searchsorted(ordered, wanted, side="left")


def _is_sorted(gridded: GriddedLog, width: int) -> bool:
    """Whether runs follow from a sorting of the rows, and so tell nothing.

    A sorted log seldom repeats a run itself, yet shares many with any other sorted log, as its two halves do.
    """
    even, odd = gridded.alternate_runs(width)
    names, counts = np.unique(even, return_counts=True)
    singles = names[counts == 1]
    return bool(np.count_nonzero(_counts(singles, odd)) > _RARE_REPEATS * len(singles))


def _is_redrawn(has_cue: Bools, rivals: Ints, size_ratio: float) -> bool:
    """Whether the cues of the missing landmarks turn up more often than their rivals explain.

    Then the log has met the same states again and gone on differently, and the landmarks that it does hold are those
    where the new draws happened to agree with the old.
    """
    if not len(has_cue):
        return False
    escapes_rivals = np.mean((1 - min(size_ratio, 1)) ** rivals)
    escapes_strangers = 1 - min(size_ratio, 1) / _MOST_LANDMARKS  # cues too rare to have shown a rival
    chance = 1 - (escapes_rivals * escapes_strangers) ** max(size_ratio, 1)
    return _exceeds_chance(has_cue, chance, _REDRAW_LEVEL)


def _exceeds_chance(is_hit: Bools, chance: float, level: float) -> bool:
    """The one-sided binomial test."""
    from scipy.special import bdtrc  # slow to import, and plain `predict` does without

    return bool(is_hit.any() and bdtrc(is_hit.sum() - 1, len(is_hit), chance) < level)
