"""Features of where an action is expected to lead (Sutton and Barto, 2018, section 6.8).

Moves are far less noisy than returns. Once they are known, every row helps to learn what it is worth to arrive
somewhere, whichever action it took.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from rled.algos.fitted_q.layers import Layer, StateLayer
from rled.arrays import Floats, Ints
from rled.data.records import Transitions
from rled.features.action_ridge import ActionRidge
from rled.features.actions import space_of
from rled.policies.network import NetworkScores

_MOST_ACTIONS = 8
_MOST_MOVING = 8
_FEWEST_ROWS = 100
_N_HINGES = 120
_N_MOVE_FEATURES = 100
_LARGEST_SCORE = 20.0
_SHIFT = 3.0  # keeps a forecast above 0, where a layer would cut it off


@dataclass(frozen=True, eq=False)
class Afterstates:
    """`moves` gives each anchor action's mean next linear units, side by side, and `hinges` the features of any one."""

    states: StateLayer
    moves: Layer
    hinges: Layer
    n_actions: int

    @classmethod
    def fit(
        cls,
        states: StateLayer,
        here: Floats,
        there: Floats,
        log: Transitions,
        masses: Floats,
        folds: Ints,
        rng: np.random.Generator,
    ) -> "Afterstates | None":
        """From the units (N, K) `here` and `there`, in the log's states and next states. None if nothing moves."""
        schema, n_linear, rows = states.ramps.schema, states.layer.n_linear, ~log.terminated
        anchors, mixing = space_of(schema).anchors, space_of(schema).interpolation(1)
        n_actions = len(anchors)
        if n_actions > _MOST_ACTIONS or rows.sum() < _FEWEST_ROWS:
            return None
        changes = (here[rows, :n_linear] != there[rows, :n_linear]).mean(axis=0)
        moving = np.flatnonzero(changes > 0)[int(states.marks_last_step) :][:_MOST_MOVING]  # the step comes first
        if not len(moving):
            return None
        carried = [*range(n_linear), *([-1] if states.marks_last_step else [])]
        weights = np.repeat(np.eye(here.shape[1])[:, None, carried], n_actions, axis=1)
        offsets = np.zeros(weights.shape[1:])
        features = here[rows, : min(states.n_plain, _N_MOVE_FEATURES)]
        ridge = ActionRidge(
            features, [n_linear], features[:, :0], log.actions[rows], space_of(schema).basis, masses[rows], folds[rows]
        )
        for unit in moving:
            ridge.tune(there[rows, unit])
            fitted = ridge.fit(there[rows, unit])
            weights[: features.shape[1], :, unit] = fitted.slopes.mean(axis=0)[:, anchors]
            offsets[:, unit] = fitted.offsets.mean(axis=0)[anchors] + _SHIFT
        moves = Layer(weights.reshape(len(weights), -1), offsets.ravel(), 0)

        arrivals = moves(here).reshape(len(here), n_actions, -1)[
            np.arange(len(here)), mixing.argmax(axis=1)[log.actions]
        ]
        probabilities = np.where(np.isin(np.arange(n_linear), moving), 1, 0.4)
        hinges = Layer.of_hinges(arrivals, np.eye(len(carried), n_linear), probabilities, _N_HINGES, 2, rng)
        if states.marks_last_step:
            hinges = hinges.with_last_step(n_linear, _LARGEST_SCORE)
        return cls(states, moves, hinges, n_actions)

    def __call__(self, units: Floats) -> Floats:
        """χ (N, A, P), from a state layer's `units`."""
        return self.hinges(self.moves(units).reshape(len(units) * self.n_actions, -1)).reshape(
            len(units), self.n_actions, -1
        )

    def scorer(self, coefficients: Floats) -> NetworkScores:
        """χ·`coefficients`, as a network on the states."""
        first, times = self.states.layer, self.n_actions
        weights = (
            first.weights,
            self.moves.weights,
            block_diag(*[self.hinges.weights] * times),
            block_diag(*[coefficients[:, None]] * times),
        )
        offsets = first.offsets, self.moves.offsets, np.tile(self.hinges.offsets, times), np.zeros(times)
        return NetworkScores(self.states.ramps, weights, offsets)
