"""The 729-state highway of Klein et al. (2012), used in section 5.2 of Piot, Geist and Pietquin (2014)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rled.data.schema import Schema
from rled.envs.base import Environment
from rled.mdp.model import Dynamics, FiniteMDP, RewardFeatures
from rled.settings import Discount

SHAPE = N_SPEEDS, N_POSITIONS, N_ROWS, N_LANES = 3, 9, 9, 3
COLUMNS = ("speed", "position", "traffic_row", "traffic_lane")
# The change that each action makes to the speed and the position.
MOVES = {"keep": (0, 0), "faster": (1, 0), "slower": (-1, 0), "left": (0, -1), "right": (0, 1)}
TRAFFIC_ROWS_BY_SPEED = (tuple(range(N_ROWS)), (1, 3, 5, 7), (1, 4, 7))


@dataclass(frozen=True)
class Highway(Environment):
    """Drive fast on three lanes, past one other car at a time. No state is terminal."""

    gamma: Discount = 0.99

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        grid = np.indices(SHAPE).reshape(len(SHAPE), -1).T
        schema = Schema.numeric(COLUMNS, list(MOVES))
        dynamics = Dynamics(schema, grid.astype(float), _transitions(), np.full(len(grid), 1 / len(grid)))

        speed, position, row, lane = grid.T
        collision = (row >= 6) & (np.abs(position - (2 * lane + 2)) <= 1)
        off_road = ((position < 2) | (position > 6)) & ~collision
        fast_and_safe = (speed == 2) & ~collision & ~off_road
        reward = 1.0 * fast_and_safe - 1.0 * collision - 0.5 * off_road
        features = RewardFeatures(
            ("fast_and_safe", "no_collision", "on_road"),
            dynamics.states,
            np.column_stack([fast_and_safe, ~collision, ~off_road]).astype(float),
        )
        return FiniteMDP(dynamics, reward[:, None].repeat(len(MOVES), axis=1), self.gamma, reward_features=features)


def _transitions() -> sparse.csr_array:
    pairs, successors, probabilities = [], [], []
    for state, (speed, position, row, lane) in enumerate(np.ndindex(SHAPE)):
        rows = TRAFFIC_ROWS_BY_SPEED[speed]  # the speed before the action sets how far the traffic moves
        ahead = [next_row for next_row in rows if next_row > row]
        traffic = [(ahead[0], lane)] if ahead else [(rows[0], new_lane) for new_lane in range(N_LANES)]
        for action, (acceleration, steering) in enumerate(MOVES.values()):
            for car in traffic:
                pairs.append(state * len(MOVES) + action)
                successors.append((speed + acceleration, position + steering, *car))
                probabilities.append(1 / len(traffic))
    n_states = int(np.prod(SHAPE))
    columns = np.ravel_multi_index(tuple(np.transpose(successors)), SHAPE, mode="clip")
    return sparse.csr_array((probabilities, (pairs, columns)), (n_states * len(MOVES), n_states))
