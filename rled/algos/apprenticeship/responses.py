"""The policy player's side of the apprenticeship game: best responses to weights, and mixtures of them."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rled.arrays import Floats, Ints
from rled.mdp.feature_model import FeatureModel
from rled.mdp.planning import solve

_REMEMBERED = 64


class Response(NamedTuple):
    """A deterministic policy's `actions` (S,), with its discounted `visits` (S,) and `expectations` μ (k,)."""

    actions: Ints
    visits: Floats
    expectations: Floats


class BestResponder:
    """Weights change little between rounds, so each plan starts from the last, and the same few policies recur."""

    def __init__(self, model: FeatureModel) -> None:
        self._model = model
        self._last: Ints | None = None
        self._action_type = np.min_scalar_type(model.n_actions)
        self._describe = lru_cache(_REMEMBERED)(self._evaluate)

    def respond(self, weights: Floats) -> Response:
        """The optimal policy for the reward w·φ(s)."""
        model = self._model
        rewards = (model.features @ weights)[:, None].repeat(model.n_actions, axis=1)
        self._last = solve(model.transitions, rewards, model.gamma, initial_actions=self._last).actions
        return self._describe(self._last.astype(self._action_type).tobytes())

    def _evaluate(self, packed: bytes) -> Response:
        actions = np.frombuffer(packed, self._action_type)
        visits = self._model.visits(actions).clip(min=0)
        return Response(actions, visits, visits @ self._model.features)


class Mixture:
    """Deterministic policies with their chances, and the `occupancy` x(s,a) (S, A) of drawing one for an episode."""

    def __init__(self, model: FeatureModel) -> None:
        self.occupancy = np.zeros((model.n_states, model.n_actions))
        self.votes = np.zeros_like(self.occupancy)
        self._chances: dict[bytes, float] = defaultdict(float)
        self._actions: dict[bytes, Ints] = {}

    def add(self, response: Response, chance: float) -> None:
        key, states = response.actions.tobytes(), np.arange(len(response.actions))
        self._actions.setdefault(key, response.actions)
        self._chances[key] += chance
        self.occupancy[states, response.actions] += chance * response.visits
        self.votes[states, response.actions] += chance

    def components(self) -> list[tuple[float, Ints]]:
        return [(chance, self._actions[key]) for key, chance in self._chances.items()]

    def stationary(self) -> Floats:
        return policy_of(self.occupancy, self.votes)


def policy_of(occupancy: Floats, elsewhere: Floats) -> Floats:
    """π(a|s) = x(s,a)/Σ_b x(s,b), which has the occupancy x. States that x never visits follow `elsewhere` (S, A)."""
    is_visited = occupancy.sum(axis=1, keepdims=True) > 1e-13 * occupancy.sum()
    masses = np.where(is_visited, occupancy, elsewhere)
    return masses / masses.sum(axis=1, keepdims=True)
