"""A small fingerprint of the rows that trained a policy, by which a later evaluation can recognise them."""

from itertools import pairwise
from typing import Annotated

import msgspec
import numpy as np

from rled.arrays import Floats
from rled.data.index import Hashes, hash_rows, scramble
from rled.data.landmarks import Grid, GriddedLog, Landmarks, Rounding, hash_moves, hash_values
from rled.data.records import Transitions

_GRIDS = (Grid(decimals=1, digits=3), Grid(decimals=2, digits=4), Grid(decimals=3, digits=5), Grid(digits=5))
_ROUNDINGS: tuple[Rounding, ...] = (
    np.asarray,
    *(Grid(decimals=decimals).rounded for decimals in (1, 2, 3)),
    *(Grid(digits=digits).rounded for digits in (3, 4, 5, 6)),
)
_ENOUGH_ENTROPY = 48  # bits
_MOST_COLUMNS = 32
_CHECKSUM_COLUMNS = 3
_SAMPLED_ROWS = 4096
_BITS = 53  # what any JSON reader holds exactly
_EXACT_HASHES = 1024

Hash = Annotated[int, msgspec.Meta(ge=0, lt=2**_BITS)]
Column = Annotated[int, msgspec.Meta(ge=0)]


class Fingerprint(msgspec.Struct, frozen=True):
    """What is known of `n_rows` transitions, by their actions, their rewards and some `columns` of their states.

    `landmarks` know parts of the log. Where rows are too much alike to be told apart, only the whole log is rare:
    `checksums` know it in any order, one for each usual rounding of the states and of the rewards.
    """

    n_rows: Annotated[int, msgspec.Meta(ge=1, lt=2**_BITS)]
    columns: Annotated[list[Column], msgspec.Meta(max_length=_MOST_COLUMNS)]
    checksums: list[Hash]
    landmarks: Annotated[list[Landmarks], msgspec.Meta(max_length=len(_GRIDS) + 1)]

    @classmethod
    def of(cls, log: Transitions) -> "Fingerprint":
        columns = _telling_columns(log.states)
        moves = (hash_moves(log, columns[:_CHECKSUM_COLUMNS], rounding)[1] for rounding in _ROUNDINGS)
        rewards = [hash_values(log.rewards[:, None], [0], rounding) for rounding in _ROUNDINGS]
        checksums = {_checksum(move, reward) for move in moves for reward in rewards}
        return cls(len(log), columns, sorted(checksums), _landmarks(log, columns))

    def share_in(self, log: Transitions) -> float:
        if not log or any(column >= log.states.shape[1] for column in self.columns):
            return 0.0
        if len(log) == self.n_rows:
            moves = hash_moves(log, self.columns[:_CHECKSUM_COLUMNS], np.asarray)[1]
            if _checksum(moves, hash_values(log.rewards[:, None], [0], np.asarray)) in self.checksums:
                return 1.0
        size_ratio = len(log) / self.n_rows
        found = [each.share_found(GriddedLog.of(log, self.columns, each.grid), size_ratio) for each in self.landmarks]
        return min(max(found, default=0.0) / size_ratio, 1.0)


class Sketch(msgspec.Struct, frozen=True, omit_defaults=True):
    """A training log as a policy file stores it.

    Files without a `fingerprint` know exact rows only: `hashes` are the smallest among those of the runs of `width`
    adjacent rows, and `total` is the sum of all the rows' hashes. The format requires these fields, so the other
    files hold them empty.
    """

    width: Annotated[int, msgspec.Meta(ge=1, le=16)]
    hashes: list[Hash]
    total: int
    fingerprint: Fingerprint | None = None

    @classmethod
    def of(cls, transitions: Transitions) -> "Sketch":
        return cls(width=1, hashes=[], total=0, fingerprint=Fingerprint.of(transitions) if transitions else None)

    def share_in(self, transitions: Transitions) -> float:
        """Roughly the share of `transitions` that were among the sketched ones."""
        if self.fingerprint is None:
            return self._exact_share_in(transitions)
        return self.fingerprint.share_in(transitions)

    def _exact_share_in(self, transitions: Transitions) -> float:
        rows = _exact_hashes(transitions)
        if int(rows.sum()) >> (64 - _BITS) == self.total:
            return 1.0
        runs = np.zeros(max(len(rows) - self.width + 1, 0), dtype=np.uint64)
        for offset in range(self.width):
            runs = scramble(runs ^ rows[offset : offset + len(runs)])
        names = (runs >> np.uint64(64 - _BITS)).astype(np.int64)
        if len(self.hashes) >= _EXACT_HASHES:
            names = names[names <= max(self.hashes)]
        return float(np.isin(names, self.hashes).mean()) if len(names) else 0.0


def _telling_columns(states: Floats) -> list[int]:
    """The columns that vary most on the coarsest grid, and no more than it takes: each adds fragile values."""
    sample = states[:: 1 + len(states) // _SAMPLED_ROWS]
    entropies = np.empty(states.shape[1])
    for column in range(states.shape[1]):
        shares = np.unique(hash_values(sample, [column], _GRIDS[0].cells), return_counts=True)[1] / len(sample)
        entropies[column] = -(shares * np.log2(shares)).sum()
    order = np.argsort(-entropies.round(6), kind="stable")[:_MOST_COLUMNS]
    n_needed = 1 + np.count_nonzero(entropies[order].cumsum() < _ENOUGH_ENTROPY)
    return order[:n_needed].tolist()


def _telling_grids(log: Transitions, columns: list[int]) -> list[Grid]:
    """The grids that show more than the one before them: for whole numbers, mostly just the first."""
    sample = log.take(np.arange(0, len(log), 1 + len(log) // _SAMPLED_ROWS))
    views = [GriddedLog.of(sample, columns, grid) for grid in _GRIDS]
    return [_GRIDS[0], *(finer.grid for coarser, finer in pairwise(views) if (finer.rows != coarser.rows).any())]


def _landmarks(log: Transitions, columns: list[int]) -> list[Landmarks]:
    """Landmarks on ever finer grids, until single rows are rare. Short of that, the order of the episodes helps too."""
    kept = []
    in_order = None
    for grid in _telling_grids(log, columns):
        gridded = GriddedLog.of(log, columns, grid)
        landmarks = Landmarks.of(gridded, spans_episodes=False)
        if landmarks:
            kept.append(landmarks)
            if landmarks.knows_single_rows:
                break
        in_order = in_order or Landmarks.of(gridded, spans_episodes=True)
    return [*kept, in_order] if in_order else kept


def _checksum(moves: Hashes, rewards: Hashes) -> int:
    return int(moves @ rewards) >> (64 - _BITS)


def _exact_hashes(transitions: Transitions) -> Hashes:
    parts = [transitions.states, transitions.actions[:, None], transitions.next_states]
    hashes = None
    with np.errstate(over="ignore"):
        for part in parts:
            hashes = hash_rows(part.astype(np.float32), hashes)
        return hash_rows(transitions.rewards[:, None].astype(np.float32), hashes)
