"""A small fingerprint of the rows that trained a policy, by which a later evaluation can recognise them."""

from typing import Annotated

import msgspec
import numpy as np

from rled.arrays import Ints
from rled.data.index import Hashes, hash_rows, scramble
from rled.data.records import Transitions

_SIZE = 1024
_WIDEST = 16
_CHANCE_REPEATS = 0.05
_BITS = 53  # what any JSON reader holds exactly


class Sketch(msgspec.Struct, frozen=True):
    """The smallest hashes among the runs of `width` adjacent rows.

    Where states are few, fresh rows equal old ones by chance, so runs are made as long as it takes to be rare.
    `total` is the sum of all the rows' hashes, which knows them in any order.
    """

    width: Annotated[int, msgspec.Meta(ge=1, le=_WIDEST)]
    hashes: list[Annotated[int, msgspec.Meta(ge=0, lt=2**_BITS)]]
    total: int

    @classmethod
    def of(cls, transitions: Transitions) -> "Sketch":
        rows = _row_hashes(transitions)
        for width in range(1, min(_WIDEST, len(rows)) + 1):
            runs = np.unique(_run_hashes(rows, width))
            if len(runs) >= (1 - _CHANCE_REPEATS) * (len(rows) - width + 1):
                break
        return cls(width, runs[:_SIZE].tolist(), _total(rows))

    def share_in(self, transitions: Transitions) -> float:
        """Roughly the share of `transitions` that were among the sketched ones."""
        rows = _row_hashes(transitions)
        if _total(rows) == self.total:
            return 1.0
        runs = _run_hashes(rows, self.width)
        if len(self.hashes) >= _SIZE:
            runs = runs[runs <= max(self.hashes)]
        return float(np.isin(runs, self.hashes).mean()) if len(runs) else 0.0


def _row_hashes(transitions: Transitions) -> Hashes:
    # Single precision, so that a copy which went through a spreadsheet is still recognised.
    parts = [transitions.states, transitions.actions[:, None], transitions.next_states]
    hashes = None
    with np.errstate(over="ignore"):
        for part in parts:
            hashes = hash_rows(part.astype(np.float32), hashes)
        return hash_rows(transitions.rewards[:, None].astype(np.float32), hashes)


def _total(rows: Hashes) -> int:
    return int(rows.sum()) >> (64 - _BITS)


def _run_hashes(rows: Hashes, width: int) -> Ints:
    runs = np.zeros(max(len(rows) - width + 1, 0), dtype=np.uint64)
    for offset in range(width):
        runs = scramble(runs ^ rows[offset : offset + len(runs)])
    return (runs >> np.uint64(64 - _BITS)).astype(np.int64)
