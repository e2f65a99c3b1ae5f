"""Score functions: from states (N, D) to a number (N, A) for each action, such as Q or a probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.index import StateIndex
from rled.data.schema import Schema
from rled.features.maps import Features
from rled.trees.forest import Forest


class Scorer(Protocol):
    def __call__(self, states: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class TableScores:
    """A row of `values` (S, A) for each known state. Others get the `fallback`'s scores, or zeros without one.

    The `states` (S, D) themselves are only needed to export it.
    """

    index: StateIndex
    values: Floats
    fallback: Scorer | None = None
    states: Floats | None = None

    @classmethod
    def of(cls, states: Floats, values: Floats, fallback: Scorer | None = None) -> "TableScores":
        """A table over distinct `states` (S, D)."""
        return cls(StateIndex.of(states), np.asarray(values, dtype=float), fallback)

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or len(self.values) != len(self.index):
            raise ValueError(f"{len(self.index)} states cannot have values of the shape {self.values.shape}")

    def __call__(self, states: Floats) -> Floats:
        numbers = self.index.find(states)
        known = numbers >= 0
        scores = np.zeros((len(states), self.values.shape[1]))
        scores[known] = self.values[numbers[known]]
        if self.fallback is not None and not known.all():
            scores[~known] = self.fallback(states[~known])
        return scores


@dataclass(frozen=True, eq=False)
class BoostedScores:
    """Trees over the schema's inputs followed by the action's `codes` (A, K), or else by its number."""

    schema: Schema
    forest: Forest
    codes: Floats | None = None

    def __post_init__(self) -> None:
        self.forest.check(len(self.schema.input_columns()) + self.action_inputs.shape[1])

    @property
    def action_inputs(self) -> Floats:
        return np.arange(self.schema.n_actions, dtype=float)[:, None] if self.codes is None else self.codes

    def __call__(self, states: Floats) -> Floats:
        inputs = self.schema.inputs(states)
        if self.codes is None:
            return self.forest.predict_actions(inputs, self.schema.n_actions)
        inputs = np.hstack([inputs, np.empty((len(inputs), self.codes.shape[1]))])
        scores = []
        for code in self.codes:
            inputs[:, -len(code) :] = code
            scores.append(self.forest.predict(inputs))
        return np.hstack(scores)


@dataclass(frozen=True, eq=False)
class ForestScores:
    """Trees over the schema's inputs, with an output for each action."""

    schema: Schema
    forest: Forest

    def __post_init__(self) -> None:
        self.forest.check(len(self.schema.input_columns()))

    def __call__(self, states: Floats) -> Floats:
        return self.forest.predict(self.schema.inputs(states))


@dataclass(frozen=True, eq=False)
class LinearScores:
    """φ(s)·weights + offsets, for K features: `weights` is (K, A) and `offsets` (A,)."""

    features: Features
    weights: Floats
    offsets: Floats

    def __call__(self, states: Floats) -> Floats:
        return self.features(states) @ self.weights + self.offsets


@dataclass(frozen=True, eq=False)
class SoftmaxScores:
    """Probabilities in proportion to the exponential of another function's scores."""

    logits: Scorer

    def __call__(self, states: Floats) -> Floats:
        logits = self.logits(states)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class ConstantScores:
    """The same `values` (A,) in every state."""

    values: Floats

    def __call__(self, states: Floats) -> Floats:
        return np.tile(self.values, (len(states), 1))


@dataclass(frozen=True, eq=False)
class ColumnScores:
    """A score function that reads only the state's `columns`, in that order."""

    columns: Ints
    scorer: Scorer

    def __call__(self, states: Floats) -> Floats:
        return self.scorer(states[:, self.columns])


@dataclass(frozen=True, eq=False)
class SummedScores:
    """A weighted sum of other score functions."""

    parts: tuple[Scorer, ...]
    weights: Floats

    def __call__(self, states: Floats) -> Floats:
        return np.sum([weight * part(states) for part, weight in zip(self.parts, self.weights, strict=True)], axis=0)


def mapped(scorer: Scorer, weights: Floats) -> Scorer:
    """Scores (N, A) that are linear in another function's K outputs, by the `weights` (K, A)."""
    if np.array_equal(weights, np.eye(len(weights))):
        return scorer
    return LinearScores(scorer, weights, np.zeros(weights.shape[1]))


def mean_of(scorers: Sequence[Scorer]) -> Scorer:
    return SummedScores(tuple(scorers), np.full(len(scorers), 1 / len(scorers)))
