"""A promise, carried over to the cases of a log."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from rled.arrays import Floats, Ints
from rled.data.baseline import Covariate, Term
from rled.ope.estimate import Estimate
from rled.ope.sums import mean_at_starts
from rled.study.episodes import Episodes

_MISFIT = 0.25  # the share of an adjustment by which the models are allowed to miss

Slopes = Callable[[Term], Floats]
"""A term's coefficients (K,) in one model."""


@dataclass(frozen=True, eq=False)
class CaseMix:
    """The values (N,) of each of the `covariates` in these `episodes`. Some may be `open`, by their numbers.

    A term counts as average if one of its `columns` is None.
    """

    episodes: Episodes
    covariates: Sequence[Covariate]
    terms: Sequence[Term]
    columns: Sequence[Floats | None]
    open: Collection[int] = ()

    def features(self, term: Term, rows: Ints | slice = slice(None)) -> Any:
        """Sparse (rows, K), or None. They are not kept, since they take several times the memory of the columns."""
        columns = [self.columns[i] for i in term.parts]
        present = [values[rows] for values in columns if values is not None]
        return term.features(self.covariates, present) if len(present) == len(columns) else None

    def incumbent(self, logits: Sequence[float]) -> Floats:
        """Its probabilities (N, A), from its `logits` (A,) for mean features."""
        total = np.tile(logits, (len(self.episodes.log), 1))
        for term, features in self._present():
            total += term.effects(features, np.array(term.logits))
        return softmax(total, axis=1)

    def expected(self, promised: float, error: float, slopes: Slopes) -> Estimate:
        """What was `promised`, with its standard `error`, in these cases.

        An open column may have come after the decision, and then says nothing of the mix. So there are two readings.
        """
        without_open = self._by(self._present(without=self.open), promised, error, slopes)
        return replace(self._by(self._present(), promised, error, slopes), other_reading=without_open)

    def _by(self, terms: Iterable[tuple[Term, Any]], promised: float, error: float, slopes: Slopes) -> Estimate:
        """The error grows by √(1 + χ²), for the χ² divergence of the features' shares, as a weighted mean's does.

        Cases unlike any before may differ from the model by as much as their term makes it vary.
        """
        episodes = self.episodes
        weights = episodes.weights * (episodes.times == 0)
        changes, divergence, unknown = np.zeros(len(weights)), 0.0, 0.0
        for term, features in terms:
            shares, own = np.array(term.shares), slopes(term)
            moved = weights @ features - shares
            changes += term.effects(features, own)
            divergence += (moved[shares > 0] ** 2 / shares[shares > 0]).sum()
            unknown += self._share_beyond(term, weights, moved) * float(np.ptp(own))
        change = mean_at_starts(episodes, changes)
        allowance = float(unknown + _MISFIT * abs(change.value))
        errors = {"promise": np.array([error * np.sqrt(1 + divergence)])}
        return replace(change, value=promised + change.value, terms=errors, may_fall=allowance, may_rise=allowance)

    def _share_beyond(self, term: Term, weights: Floats, moved: Floats) -> float:
        """Of numbers outside the old range; or else what the last feature, which is for the rest, has gained."""
        covariate, values = self.covariates[term.parts[0]], self.columns[term.parts[0]]
        if len(term.parts) == 1 and covariate.profile.is_number and values is not None:
            return float(weights @ covariate.profile.is_outside(values))
        return max(float(moved[-1]), 0.0)

    def _present(self, without: Collection[int] = ()) -> Iterator[tuple[Term, Any]]:
        for term in self.terms:
            if set(term.parts).isdisjoint(without) and (features := self.features(term)) is not None:
                yield term, features
