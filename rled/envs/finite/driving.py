"""The 1,531-state driving task of Syed and Schapire (2007), in which the teacher is a poor driver."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rled.arrays import Floats
from rled.data.schema import Schema
from rled.envs.base import Environment
from rled.mdp.model import Dynamics, FiniteMDP, RewardFeatures
from rled.settings import Discount

COLUMNS = ("speed", "position", "traffic_lane", "traffic_row")
STEERING = {"stay": 0, "left": -5, "right": 5}
ADVANCE_BY_SPEED = (20, 40, 80)
POSITIONS, LANES, ROWS = range(120, 201, 5), (140, 160, 180), range(10, 191, 20)
MIDDLE = 160
START = (-1, MIDDLE, MIDDLE, ROWS[0])  # the speed is yet to be chosen
FEATURES = ("speed", "collision", "off_road")

POOR_EXPERT = (5.25, 4.15, 5.0)
"""The feature expectations at γ = 0.9 of a teacher who is slow, stays on the road and hits other cars."""


@dataclass(frozen=True)
class Driving(Environment):
    """The first action picks the speed for the whole run; the later ones steer.

    The task has features and no reward of its own, so policies are scored by the mean of the three. The teacher
    picks the lowest speed and steers at the other car.
    """

    gamma: Discount = 0.9

    n_datasets = 20

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        states = [START] + [(v, x, lane, y) for v in range(3) for x in POSITIONS for lane in LANES for y in ROWS]
        numbers = {state: number for number, state in enumerate(states)}
        entries = [
            (1 / len(successors), number * len(STEERING) + action, numbers[successor])
            for number, state in enumerate(states)
            for action, successors in enumerate(_successors(*state))
            for successor in successors
        ]
        probabilities, pairs, columns = zip(*entries, strict=True)
        transitions = sparse.csr_array((probabilities, (pairs, columns)), (len(states) * len(STEERING), len(states)))
        rows = np.array(states, dtype=float)
        dynamics = Dynamics(Schema.numeric(COLUMNS, list(STEERING)), rows, transitions, np.eye(1, len(states))[0])
        features, gap = _features(rows), rows[:, 2] - rows[:, 1]
        return FiniteMDP(
            dynamics,
            features.mean(axis=1, keepdims=True).repeat(len(STEERING), axis=1),
            self.gamma,
            reward_features=RewardFeatures(FEATURES, rows, features),
            teacher=np.column_stack([gap == 0, gap < 0, gap > 0]).astype(float),
        )


def _successors(speed: int, position: int, lane: int, row: int) -> list[list[tuple[int, int, int, int]]]:
    """For each action, its equally likely next states."""
    new_cars = [(new_lane, ROWS[0]) for new_lane in LANES]
    if speed < 0:
        return [[(chosen, MIDDLE, *car) for car in new_cars] for chosen in range(3)]
    next_row = row + ADVANCE_BY_SPEED[speed]
    cars = [(lane, next_row)] if next_row in ROWS else new_cars
    positions = [min(max(position + step, POSITIONS[0]), POSITIONS[-1]) for step in STEERING.values()]
    return [[(speed, next_position, *car) for car in cars] for next_position in positions]


def _features(states: Floats) -> Floats:
    """More is better: `collision` and `off_road` are 0 where that happens, and 0.5 elsewhere."""
    speed, position, lane, row = states.T
    collides = (np.abs(position - lane) < 20) & (row >= 150)
    off_road = (position < LANES[0]) | (position > LANES[-1])
    return np.column_stack([np.where(speed < 0, 0.75, 0.5 + speed / 4), 0.5 * ~collides, 0.5 * ~off_road])
