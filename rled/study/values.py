"""What the estimators need of a model of V(s) = Q(s, π), whichever kind it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.nuisance.nuisances import Nuisances
from rled.study.episodes import Episodes
from rled.study.target import Target


@dataclass(frozen=True, eq=False)
class Values:
    """V(s) and δ of each row."""

    values: Floats
    residuals: Floats


@dataclass(frozen=True, eq=False)
class FittedValues:
    """A model's numbers (N,) for each row: `on_all` the rows, and with the row's fold `held_out`.

    The Riesz weights are w = `state_weights` × `ratios`. `noise` is δ at the size that a fresh row's would have.
    `terms` are errors that no residual shows, and `untried` is each row's share of π's decisions that are guessed.
    `strays` is the part of their sum that lies beyond the log's states.
    `shift` is added to the value, for what the model is found to miss.
    """

    on_all: Values
    held_out: Values
    state_weights: Floats
    ratios: Floats
    noise: Floats
    terms: Mapping[str, Floats]
    untried: Floats
    strays: float = 0.0
    shift: float = 0.0

    @property
    def weights(self) -> Floats:
        return self.state_weights * self.ratios


class ValueModel(Protocol):
    @property
    def is_tried(self) -> Bools:
        """Where (N, A) the model has support."""
        ...

    @property
    def of_behaviour(self) -> FittedValues:
        """The logged behaviour's model, from all the rows."""
        ...

    @property
    def strata(self) -> Ints:
        """A number (N,) for each row, which it shares with those whose outcomes could have been its own."""
        ...

    def on(self, episodes: Episodes, nuisances: Nuisances) -> "ValueModel":
        """The same kind of model, on other rows or with other nuisances."""
        ...

    def fit(self, parts: Sequence[tuple[Target, Bools]]) -> list[FittedValues]:
        """Each policy's model from the given rows (N,) alone."""
        ...

    def advantages(self, residuals: Floats) -> Floats:
        """The held-out mean (N, A) of δ under each action, so that Q = V + that."""
        ...

    def innovations(self, residuals: Floats) -> Floats:
        """δ (N,) less its mean among the rows that the model takes to be alike."""
        ...


def merged(episodes: Episodes, fits: Sequence[FittedValues], judges: Sequence[Bools]) -> FittedValues:
    """The mean of several policies' values, each fitted on its own rows and counted by their share of the episodes."""
    if len(fits) == 1:
        return fits[0]
    shares = [episodes.weights[episodes.starts] @ rows[episodes.starts] for rows in judges]

    def own(arrays: Sequence[Floats]) -> Floats:
        return np.select(list(judges), list(arrays))

    def mean(arrays: Sequence[Floats]) -> Floats:
        return np.tensordot(shares, arrays, axes=1)

    return FittedValues(
        on_all=Values(own([fit.on_all.values for fit in fits]), own([fit.on_all.residuals for fit in fits])),
        held_out=Values(own([fit.held_out.values for fit in fits]), own([fit.held_out.residuals for fit in fits])),
        state_weights=mean([fit.state_weights for fit in fits]),
        ratios=own([fit.ratios for fit in fits]),
        noise=own([fit.noise for fit in fits]),
        terms={name: mean([fit.terms[name] for fit in fits]) for name in fits[0].terms},
        untried=mean([fit.untried for fit in fits]),
        strays=float(np.dot(shares, [fit.strays for fit in fits])),
        shift=float(np.dot(shares, [fit.shift for fit in fits])),
    )
