"""Fixed layers of a network whose last layer a ridge fits: ramps of the columns, and random hinges of those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rled.arrays import Floats
from rled.data.sampling import sample_rows
from rled.data.schema import Schema
from rled.features.ramps import Ramps

_MOST_ROWS = 5000
_N_LAST_STEP_UNITS = 60
_DECAY = 0.85  # of a column's chance to be read by a hinge, with its rank


@dataclass(frozen=True, eq=False)
class Layer:
    """max(0, x·`weights` + `offsets`), in single precision. The first `n_linear` units never reach 0."""

    weights: Floats
    offsets: Floats
    n_linear: int

    def __call__(self, inputs: Floats) -> Floats:
        units = inputs @ self.weights.astype(np.float32)
        units += self.offsets.astype(np.float32)
        return np.maximum(units, 0, out=units)

    @classmethod
    def of_hinges(
        cls,
        inputs: Floats,
        lines: Floats,
        probabilities: Floats,
        n_hinges: int,
        most_lines: int,
        rng: np.random.Generator,
    ) -> "Layer":
        """The `lines` (F, L) of the `inputs` (N, F), and hinges that each read a few of them and bend at a row."""
        turns = (
            (rng.exponential(size=(len(probabilities), n_hinges)) / probabilities[:, None])
            .argsort(axis=0)
            .argsort(axis=0)
        )
        directions = rng.normal(size=turns.shape) * (turns <= rng.integers(most_lines, size=n_hinges))
        hinges = lines @ (directions / np.linalg.norm(directions, axis=0))
        knots = (inputs[rng.integers(len(inputs), size=n_hinges)] * hinges.T).sum(axis=1)
        return cls(np.hstack([lines, hinges]), np.append(np.zeros(len(probabilities)), -knots), len(probabilities))

    def with_last_step(self, flag: int, largest_input: float) -> "Layer":
        """With copies of the first units that are 0 unless the input `flag` is 1, and then that flag itself.

        The last decision of an episode has no future, so its Q has another shape than the others'.
        """
        weights, offsets = self.weights[:, :_N_LAST_STEP_UNITS].copy(), self.offsets[:_N_LAST_STEP_UNITS]
        gates = largest_input * np.abs(weights).sum(axis=0) + np.abs(offsets)
        weights[flag] += gates
        only_flag = np.eye(len(weights))[:, [flag]]
        return Layer(
            np.hstack([self.weights, weights, only_flag]), np.r_[self.offsets, offsets - gates, 0], self.n_linear
        )


@dataclass(frozen=True, eq=False)
class StateLayer:
    """A `layer` on the `ramps` of a state. Its linear units are the inputs' normal scores, and `n_plain` are ungated.

    If it `marks_last_step`, its last unit is 1 there and 0 elsewhere.
    """

    ramps: Ramps
    layer: Layer
    n_plain: int
    marks_last_step: bool

    @classmethod
    def of(
        cls, schema: Schema, states: Floats, columns: Sequence[int], n_hinges: int, rng: np.random.Generator
    ) -> "StateLayer":
        """Of the given `columns`, the more important first."""
        states = states[sample_rows(len(states), _MOST_ROWS, rng)]
        whole, owners = Ramps.of(schema, states), np.array(schema.input_columns())
        ranks = {column: rank for rank, column in enumerate(columns)}
        kept = sorted(
            (k for k, each in enumerate(whole.inputs) if owners[each] in ranks),
            key=lambda k: ranks[int(owners[whole.inputs[k]])],
        )
        ramps = Ramps(schema, whole.inputs[kept], whole.lows[kept], whole.highs[kept])
        if not kept:
            return cls(ramps, Layer(np.zeros((0, 0)), np.zeros(0), 0), 0, False)
        values, inputs = ramps(states), np.array(list(dict.fromkeys(ramps.inputs.tolist())))
        own_ranks = np.array([ranks[owners[each]] for each in inputs])
        probabilities = _DECAY**own_ranks / np.sqrt(np.bincount(own_ranks)[own_ranks])
        layer = Layer.of_hinges(
            values, _normal_scores(values, ramps.inputs[:, None] == inputs), probabilities, n_hinges, 3, rng
        )
        n_plain = len(layer.offsets)
        if schema.horizon is None or schema.step_column is None:
            return cls(ramps, layer, n_plain, False)
        before, last = schema.horizon.step_of(schema.horizon.length - np.array([2, 1]))
        step = schema.input_columns().index(schema.step_column)
        ramps = Ramps(
            schema, np.append(ramps.inputs, step), np.append(ramps.lows, before), np.append(ramps.highs, last)
        )
        widened = Layer(np.vstack([layer.weights, np.zeros(n_plain)]), layer.offsets, layer.n_linear)
        return cls(ramps, widened.with_last_step(len(kept), 1.0), n_plain, True)

    def __call__(self, states: Floats) -> Floats:
        return self.layer(self.ramps(states).astype(np.float32))


def _normal_scores(ramps: Floats, belongs: Floats) -> Floats:
    """Weights (K, F) that sum the `ramps` (N, K) of each input to about its normal score, from 0 up."""
    below, within = (ramps <= 0).mean(axis=0), (ramps < 1).mean(axis=0)
    rises = np.maximum(ndtri(within.clip(0.01, 0.99)) - ndtri(below.clip(0.01, 0.99)), 0.5)
    weights = belongs * rises[:, None]
    # A rare category must not become an outlier.
    return weights / np.maximum((ramps @ weights).std(axis=0), 0.15 * weights.sum(axis=0))
