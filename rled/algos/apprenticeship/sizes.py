"""The theory read backwards: from a wanted guarantee to the sizes that give it."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from rled.algos.apprenticeship import guarantees
from rled.errors import RledError
from rled.settings import Discount, NonNegative

# These ranges keep every size within floating point.
Error = Annotated[float, Meta(ge=1e-12, le=1e12)]
Size = Annotated[int, Meta(ge=1, le=10**15)]


@dataclass(frozen=True)
class Goal:
    """V(ψ̄) ≥ V(π_E) + v* − `epsilon` with the chance 1 − `delta`: Theorem 2 of Syed and Schapire (2007).

    Given `states` and `actions`, Lemma 6 is added, with `epsilon` as the L₁ error of each known transition.
    """

    epsilon: Error
    delta: guarantees.FailureChance
    gamma: Discount
    features: Size
    epsilon_h: Error | None = None
    epsilon_r: NonNegative = 0.0
    epsilon_p: NonNegative = 0.0
    epsilon_f: NonNegative = 0.0
    states: Size | None = None
    actions: Size | None = None

    def sizes(self) -> dict[str, float]:
        truncation = self.epsilon_h or self.epsilon / 8
        representation = guarantees.representation_bound(self.epsilon_r, self.gamma)
        spent = 2 * self.epsilon_f + self.epsilon_p + 2 * truncation + 2 * representation
        error = (self.epsilon - spent) / 3  # Equation 5
        if error <= 0:
            raise RledError(
                f"epsilon={self.epsilon:g} is used up by the other errors, which come to {spent:g}: "
                "2 epsilon_F + epsilon_P + 2 epsilon_H + 2 epsilon_R/(1 - gamma)"
            )
        return {
            "epsilon_prime": error,
            "epsilon_H": truncation,
            "rounds_as_printed": guarantees.printed_rounds(self.features, error, self.gamma),
            "rounds": guarantees.rounds_needed(self.features, error, self.gamma),
            "trajectories": guarantees.trajectories_needed(self.features, error, self.gamma, self.delta),
            "horizon": guarantees.horizon_needed(truncation, self.gamma),
            **self._model_sizes(),
        }

    def _model_sizes(self) -> dict[str, float]:
        if self.states is None and self.actions is None:
            return {}
        if self.states is None or self.actions is None:
            raise RledError("Lemma 6 needs both --states and --actions")
        if self.epsilon >= 2:
            raise RledError("Lemma 6 needs an epsilon below 2, the most by which two distributions can differ")
        sizes = self.states, self.actions, self.epsilon
        return {
            "known_count": guarantees.count_needed(*sizes),
            "model_trajectories": guarantees.model_trajectories_needed(*sizes, self.delta),
        }
