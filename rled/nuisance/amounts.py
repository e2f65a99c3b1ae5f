"""How an amount depends on the state: its mean, and how the logged amounts scatter about that."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rled.arrays import Bools, Floats, Ints, unrevealing_quantiles
from rled.data.sampling import sample_rows
from rled.data.schema import Lever, Schema
from rled.features.ramps import Ramps
from rled.features.ridge import ridge_by_folds
from rled.nuisance.cross_fit import CrossFit
from rled.policies.scorers import ConstantScores, ForestScores, LinearScores, Scorer, SummedScores, mean_of
from rled.trees.boosting import regress_by_folds

_MOST_ROWS = 30_000
_MOST_RAMPS = 600
_FEWEST_ROWS_FOR_TREES = 40
_TREES: dict[str, Any] = {"num_leaves": 8, "learning_rate": 0.2, "min_data_in_leaf": 5}
_ROWS_A_BIN, _MOST_BINS = 300, 10
_QUANTILES = np.r_[0, 0.002, 0.01, np.linspace(0.03, 0.97, 30), 0.99, 0.998, 1]
_SHARPNESS = 4.0  # an amount that is a third of the range away scores about 0.4 less


def positions_of(lever: Lever) -> Floats:
    amounts = lever.positions()
    return (amounts - amounts[0]) / (np.ptp(amounts) or 1)


@dataclass(frozen=True, eq=False)
class MeanAmount:
    """μ(s) as a `scorer` (N, 1), and in each row `held_out` (N,), on a scale from 0 to 1 over the `lever`'s levels."""

    lever: Lever
    scorer: Scorer
    held_out: Floats

    @classmethod
    def fit(cls, schema: Schema, lever: Lever, states: Floats, levels: Ints, folds: Ints) -> "MeanAmount":
        """A ridge on lines and ramps, and trees on what it leaves. The rows at a spike are left out."""
        rows = np.flatnonzero(_is_smooth(lever, levels))
        rows = rows[sample_rows(len(rows), _MOST_ROWS)]
        targets = positions_of(lever)[levels[rows]]
        if not (folds.any() and np.bincount(folds[rows], minlength=folds.max() + 1).all() and np.ptp(targets)):
            return cls(lever, ConstantScores(targets.mean(keepdims=True)), np.full(len(states), targets.mean()))
        scorers = _ridges(schema, states[rows], targets, folds[rows])
        if len(rows) >= _FEWEST_ROWS_FOR_TREES:
            residuals = targets - _held_out(scorers, states[rows], folds[rows])
            forests = regress_by_folds(schema.inputs(states[rows]), residuals, folds[rows], **_TREES)
            pairs = zip(scorers, forests, strict=True)
            scorers = [SummedScores((line, ForestScores(schema, forest)), np.ones(2)) for line, forest in pairs]
        return cls(lever, mean_of(scorers), _held_out(scorers, states, folds))

    def nearness(self) -> Scorer:
        """−(x − μ(s))² for each level x, but for a term that they share."""
        x = positions_of(self.lever)
        return LinearScores(self.scorer, 2 * _SHARPNESS * x[None], -_SHARPNESS * x**2)

    def unexplained(self, levels: Ints) -> float:
        """The share of the logged amounts' variance, beyond that of rounding them to the grid."""
        rows, x = _is_smooth(self.lever, levels), positions_of(self.lever)
        if not np.ptp(x[levels[rows]]):
            return 1.0
        rounding = (np.gradient(x)[levels[rows]] ** 2).mean() / 12
        return float((np.mean((x[levels] - self.held_out)[rows] ** 2) - rounding) / x[levels[rows]].var())

    def distribution(self, levels: Ints) -> Floats:
        """The chances (N, L) of μ(s) plus a residual of a row with a like μ, rounded to a level beside the spike."""
        x, rows = positions_of(self.lever), _is_smooth(self.lever, levels)
        kept = np.union1d(np.flatnonzero(np.arange(len(x)) != self.lever.spike), levels[rows])
        edges = (x[kept][1:] + x[kept][:-1]) / 2
        n_bins = int(np.clip(rows.sum() // _ROWS_A_BIN, 1, _MOST_BINS))
        cuts = np.quantile(self.held_out[rows], np.arange(1, n_bins) / n_bins, method="lower")
        bins = np.searchsorted(np.unique(cuts), self.held_out)
        probabilities = np.zeros((len(levels), len(x)))
        for own in (bins == number for number in np.unique(bins)):
            residuals = (x[levels] - self.held_out)[own & rows if (own & rows).any() else rows]
            below = np.interp(edges - self.held_out[own, None], np.quantile(residuals, _QUANTILES), _QUANTILES)
            probabilities[np.ix_(own, kept)] = np.diff(below, prepend=0, append=1)
        return probabilities


def _is_smooth(lever: Lever, levels: Ints) -> Bools:
    is_smooth = np.asarray(levels != lever.spike)
    return is_smooth if is_smooth.any() else ~is_smooth


def _ridges(schema: Schema, states: Floats, targets: Floats, folds: Ints) -> list[Scorer]:
    """Each input's line between its extremes comes first, so that a linear rule is found exactly."""
    ramps, inputs = Ramps.of(schema, states), schema.inputs(states)
    varying = np.flatnonzero(np.ptp(inputs, axis=0))
    if not len(varying):
        return [ConstantScores(targets.mean(keepdims=True))] * (folds.max() + 1)
    lows, highs = np.transpose([unrevealing_quantiles(values, [0, 1]) for values in inputs.T[varying]])
    pairs = (varying, ramps.inputs), (lows, ramps.lows), (highs, ramps.highs)
    ramps = Ramps(schema, *(np.append(lines, others[:_MOST_RAMPS]) for lines, others in pairs))
    features = ramps(states)
    centre, scales = features.mean(axis=0), features.std(axis=0).clip(0.05)
    standard = (features - centre) / scales
    slopes = ridge_by_folds(
        standard.__getitem__, targets - targets.mean(), np.ones(len(targets)), folds, [len(varying)]
    )
    slopes /= scales
    return [LinearScores(ramps, own[:, None], np.array([targets.mean() - centre @ own])) for own in slopes]


def _held_out(scorers: list[Scorer], states: Floats, folds: Ints) -> Floats:
    return CrossFit(scorers, folds).held_out(lambda scorer, rows: scorer(states[rows])[:, 0])
