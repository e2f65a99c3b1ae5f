"""The projection method of Abbeel and Ng (2004), which matches its teacher and does not try to do better."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy import optimize, sparse

from rled.algos.apprenticeship.base import EstimatingApprentice
from rled.algos.apprenticeship.game import Outcome
from rled.algos.apprenticeship.responses import BestResponder, Mixture
from rled.algos.base import Progress
from rled.arrays import Floats
from rled.mdp.feature_model import FeatureModel
from rled.settings import NonNegative


@dataclass(frozen=True)
class ProjectionMethod(EstimatingApprentice):
    """Plans for w = μ̂_E − μ̄, then moves μ̄ to the point nearest μ̂_E on the way to the new policy's μ.

    It stops once (1−γ)·‖μ̂_E − μ̄‖ ≤ `tolerance`, or after `rounds`. The result is the mixture of all its policies
    that lies nearest μ̂_E.
    """

    rounds: Annotated[int, Meta(ge=1, le=10_000)] = 500
    tolerance: NonNegative = 1e-4

    def play(self, model: FeatureModel, expert: Floats, progress: Progress) -> Outcome:
        # Weights can be negative here, and would make s₀ a way to lower a feature. The expert is never there.
        features = sparse.hstack([model.features, sparse.csr_array(model.outside[:, None])], format="csr")
        model, expert = replace(model, features=features), np.append(expert, 0)
        responder = BestResponder(model)
        responses = [responder.respond(expert)]
        nearest = responses[0].expectations
        for _ in progress(range(self.rounds - 1), "rounds"):
            weights = expert - nearest
            if (1 - model.gamma) * np.linalg.norm(weights) <= self.tolerance:
                break
            responses.append(responder.respond(weights))
            direction = responses[-1].expectations - nearest
            if direction @ weights <= 1e-12 * weights @ weights:  # no policy comes nearer
                break
            nearest = nearest + min(1.0, float(direction @ weights / (direction @ direction))) * direction

        offsets = np.column_stack([response.expectations - expert for response in responses])
        probabilities = _nearest_mixture((1 - model.gamma) * offsets)
        mixture = Mixture(model)
        for number in np.flatnonzero(probabilities):
            mixture.add(responses[number], float(probabilities[number]))
        distance, components = float(np.linalg.norm(offsets @ probabilities)), mixture.components()
        diagnostics = {"distance_to_expert": distance, "rounds": len(responses), "policies_in_mixture": len(components)}
        return Outcome(mixture.stationary(), distance, components, diagnostics=diagnostics)


def _nearest_mixture(points: Floats) -> Floats:
    """The convex combination λ (n,) of the columns of `points` (k, n) that is shortest.

    ‖points·λ‖² + (Σλ − 1)² over λ ≥ 0 is least at a multiple of it.
    """
    system = np.vstack([points, np.ones(points.shape[1])])
    probabilities, _ = optimize.nnls(system, np.append(np.zeros(len(points)), 1), maxiter=100 * sum(system.shape))
    return probabilities / probabilities.sum()
