"""Multiplicative weights for apprenticeship learning (Syed and Schapire, 2007), on known or estimated dynamics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from rled.algos.apprenticeship import guarantees
from rled.algos.apprenticeship.base import Apprentice, EstimatingApprentice
from rled.algos.apprenticeship.game import Outcome
from rled.algos.apprenticeship.responses import BestResponder, Mixture, Response
from rled.algos.base import Need, Progress
from rled.arrays import Floats
from rled.mdp.feature_model import FeatureModel


def game_matrix(expectations: Floats, expert: Floats, gamma: float) -> Floats:
    """G̃(i, μ) = ((1−γ)(μ(i) − μ̂_E(i)) + 2)/4, which lies in [0, 1]."""
    return ((1 - gamma) * (expectations - expert) + 2) / 4


def mwal_rounds(model: FeatureModel, expert: Floats, n_rounds: int) -> Iterator[tuple[Floats, Response]]:
    """Algorithm 1: each round's weights w (k,) and the optimal policy for them. Planning is exact: ε_P = ε_F = 0."""
    responder = BestResponder(model)
    log_beta = -np.log1p(np.sqrt(2 * np.log(len(expert)) / n_rounds))
    log_weights = np.zeros(len(expert))  # W itself would underflow
    for _ in range(n_rounds):
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.sum()
        response = responder.respond(weights)
        yield weights, response
        log_weights += log_beta * game_matrix(response.expectations, expert, model.gamma)


@dataclass(frozen=True)
class KnownMWAL(Apprentice):
    """The uniform mixture of the policies of T = `rounds` rounds."""

    rounds: Annotated[int, Meta(ge=1, le=50_000)] = 500

    def play(self, model: FeatureModel, expert: Floats, progress: Progress) -> Outcome:
        mixture, mean_weights, ceiling = Mixture(model), np.zeros(len(expert)), np.inf
        played = mwal_rounds(model, expert, self.rounds)
        for _, (weights, response) in zip(progress(range(self.rounds), "rounds"), played, strict=True):
            mixture.add(response, 1 / self.rounds)
            mean_weights += weights / self.rounds
            ceiling = min(ceiling, float(weights @ (response.expectations - expert)))
        error = guarantees.regret_bound(len(expert), self.rounds, model.gamma)
        components = mixture.components()
        diagnostics = {"game_value_at_most": ceiling, "policies_in_mixture": len(components)}
        return Outcome(mixture.stationary(), error, components, mean_weights, diagnostics)


@dataclass(frozen=True)
class MWAL(EstimatingApprentice, KnownMWAL):
    """Section 3: Algorithm 1 on the pessimistic M_Z. It is never given the true dynamics."""

    uses = Need.TRANSITIONS
