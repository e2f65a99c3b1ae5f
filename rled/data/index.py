"""Numbering the distinct rows among states, and finding rows again."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rled.arrays import Bools, Floats, Ints, row_blocks
from rled.data.records import Demonstrations, Transitions

Hashes = NDArray[np.uint64]


def scramble(words: Hashes) -> Hashes:
    """A one-to-one mixing of 64-bit words, with the constants of SplitMix64."""
    words = words + 0x9E3779B97F4A7C15
    words ^= words >> 30
    words *= 0xBF58476D1CE4E5B9
    words ^= words >> 27
    words *= 0x94D049BB133111EB
    words ^= words >> 31
    return words


def hash_rows(rows: Floats | Bools, start: Hashes | None = None) -> Hashes:
    """A 64-bit name for each row. Among ten million rows, two share one with a chance of 3 in a million.

    Policy files store these names, so the function must never change.
    """
    hashes = np.zeros(len(rows), dtype=np.uint64) if start is None else start.copy()
    for block in row_blocks(len(rows)):
        for words in np.add(rows[block].T, 0.0, dtype=np.float64, order="C"):  # + 0.0 turns -0.0 into 0.0
            hashes[block] = scramble(hashes[block] ^ words.view(np.uint64))
    return hashes


@dataclass(frozen=True, eq=False)
class StateIndex:
    """The numbers 0..S-1 of S distinct states, given by their hashes."""

    hashes: Hashes

    @classmethod
    def of(cls, distinct_states: Floats) -> "StateIndex":
        """Number states that are already distinct, in their order."""
        return cls(hash_rows(distinct_states))

    def __len__(self) -> int:
        return len(self.hashes)

    def find(self, states: Floats) -> Ints:
        """The number of each state, or -1 for a state that is not in the index."""
        if not len(self):
            return np.full(len(states), -1)
        wanted, order = hash_rows(states), np.argsort(self.hashes)
        numbers = order[np.searchsorted(self.hashes[order], wanted).clip(max=len(self) - 1)]
        return np.where(self.hashes[numbers] == wanted, numbers, -1)


def distinct(states: Floats) -> tuple[Floats, Ints]:
    """The distinct rows of `states`, and each row's number among them."""
    kept, numbers = _number(hash_rows(states))
    return states[kept], numbers


@dataclass(frozen=True, eq=False)
class Situations:
    """The U distinct pairs of a state (U, D) and its allowed actions (U, A) in both tables.

    `demonstrated`, `origins` and `successors` give the situation of each demonstration, of each transition's
    state and of its next state. Without allowed actions, a situation is just a state.
    """

    states: Floats
    allowed: Bools
    demonstrated: Ints
    origins: Ints
    successors: Ints

    @classmethod
    def of(cls, demonstrations: Demonstrations, transitions: Transitions, n_actions: int) -> "Situations":
        parts = [demonstrations.states, transitions.states, transitions.next_states]
        masks = [demonstrations.allowed, transitions.allowed, transitions.next_allowed]
        states = np.concatenate(parts)
        allowed = np.ones((len(states), n_actions), dtype=bool)
        hashes = hash_rows(states)
        ends = np.cumsum([len(part) for part in parts])[:-1]
        if any(mask is not None for mask in masks):
            for block, mask in zip(np.split(allowed, ends), masks, strict=True):
                block[:] = True if mask is None else mask
            hashes = hash_rows(allowed, hashes)
        kept, numbers = _number(hashes)
        return cls(states[kept], allowed[kept], *np.split(numbers, ends))


def _number(hashes: Hashes) -> tuple[Ints, Ints]:
    """The position of one row for each distinct hash, and each row's rank among the distinct hashes."""
    unique, numbers = np.unique(hashes, return_inverse=True)
    kept = np.empty(len(unique), dtype=np.int64)
    kept[numbers] = np.arange(len(hashes))
    return kept, numbers
