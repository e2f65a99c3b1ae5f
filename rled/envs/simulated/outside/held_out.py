"""The half of the outside simulators that is only for scoring: no learner is to be designed or tuned on these."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rled.arrays import Floats, Ints
from rled.envs.simulated.outside.base import OutsideTask
from rled.envs.simulated.outside.wrappers import OldGym, OwnRandomState, Repeating, SeededFirst
from rled.envs.simulated.process import Episodes, columns_of, schema_of
from rled.settings import Discount, Probability

_OFFERS = 50
_CAPACITY = 200


@dataclass(frozen=True)
class Knapsack(OutsideTask):
    """Take or pass each of 50 items as it comes. Taking one that does not fit ends the episode."""

    gamma: Discount = 0.99
    episodes: Episodes = 400
    noise: Probability = 0.1

    package, module = "or-gymnasium", "or_gymnasium"
    sample_size = (8, 380, _OFFERS)
    schema = schema_of("pass take", columns_of("load", "weight", "value"), _OFFERS)

    def make(self, module: Any) -> Any:
        env = module.OnlineKnapsackEnv()
        # It draws its items and their chances before it has a seed.
        env.randomize_params_on_reset = True
        env.item_probs = np.full(env.N, 1 / env.N)
        return env

    def state(self, observation: dict[str, Ints]) -> Ints:
        """Less the item's number, which means nothing from one episode to the next."""
        return observation["state"][[0, 2, 3]]

    def expert(self, states: Floats) -> Ints:
        """Ask for more value per weight, the less room there is for each offer to come."""
        load, weight, value, step = states.T
        room = _CAPACITY - load
        asked = np.sqrt(16 * (_OFFERS - 1 - step) / np.maximum(room, 1))
        return ((weight <= room) & (value >= asked * weight)).astype(int)

    def rule(self, states: Floats) -> Ints:
        """Take whatever fits and is worth its weight."""
        load, weight, value, _ = states.T
        return ((load + weight <= _CAPACITY) & (value >= weight)).astype(int)


_FORECAST_HOURS = 8


@dataclass(frozen=True)
class Building(OutsideTask):
    """Run the battery of a building with solar panels, hour by hour, for four days from a year of loads and prices."""

    gamma: Discount = 0.95
    episodes: Episodes = 500

    package, module = "building-energy-storage-simulation", "building_energy_storage_simulation"
    sample_size = (4, 104, 96)
    schema = schema_of(
        "discharge idle charge",
        columns_of(
            "charge", *(f"{name}_in_{hour}" for name in ("load", "solar", "price") for hour in range(_FORECAST_HOURS))
        ),
    )

    def make(self, module: Any) -> Any:
        env = module.Environment(
            module.BuildingSimulation(),
            max_timesteps=self.sample_size[2] + 1,  # it would call the cap on steps an ending
            num_forecasting_steps=_FORECAST_HOURS,
            randomize_start_time_step=True,
        )
        return OwnRandomState(env)

    def command(self, action: int) -> int:
        return action - 1

    def expert(self, states: Floats) -> Ints:
        """Discharge in the dearest of the coming hours, and charge in those that are much cheaper."""
        load, solar, price = np.split(states[:, 1:], 3, axis=1)
        savings = price * np.clip(load - solar, 0, 20)
        cost = price[:, 0] * np.clip(load[:, 0] - solar[:, 0] + 20, 0, 20)
        n_stored = states[:, 0] / 20
        n_dearer = (savings[:, 1:] > savings[:, [0]]).sum(axis=1)
        n_worth_storing_for = (savings[:, 1:] > 1.05 * cost[:, None]).sum(axis=1)
        charges = (n_worth_storing_for > n_stored) | (cost <= 0)
        discharges = (n_dearer < n_stored) & (savings[:, 0] > 0.8 * 20 * price.mean(axis=1))
        return np.select([charges, discharges], [2, 0], 1)

    def rule(self, states: Floats) -> Ints:
        """Store the sun's surplus and use it as soon as there is a lack, whatever the price."""
        surplus = states[:, 1 + _FORECAST_HOURS] - states[:, 1]
        return np.select([surplus > 10, surplus < -10], [2, 0], 1)


_QUOTAS = (0, 4, 8, 12, 16)
"""In hundredths of the stock that the sea can carry."""


@dataclass(frozen=True)
class Fishery(OutsideTask):
    """Set each year's quota for a stock that grows logistically, with noise. A stock that is fished out is gone."""

    episodes: Episodes = 200
    noise: Probability = 0.1

    package, module = "gym-fishing", "gym_fishing.envs"
    sample_size = (4, 135, 100)
    schema = schema_of(tuple(map(str, _QUOTAS)), columns_of("stock"))

    def make(self, module: Any) -> Any:
        return OwnRandomState(OldGym(module.FishingEnv(sigma=0.1)))

    def command(self, action: int) -> int:
        return _QUOTAS[action]

    def state(self, observation: Floats) -> Floats:
        return 100 * (observation + 1)

    def expert(self, states: Floats) -> Ints:
        """Leave half of what the sea can carry, at which the stock grows fastest."""
        return np.abs(states - 50 - np.array(_QUOTAS)).argmin(axis=1)

    def rule(self, states: Floats) -> Ints:
        """Keep the fleet busy, and cut the quota only once the stock is depleted."""
        return np.digitize(states[:, 0], [17, 22, 27])


@dataclass(frozen=True)
class Sailing(OutsideTask):
    """Steer a dinghy to a mark that lies upwind. A decision holds the rudder for five frames."""

    episodes: Episodes = 120

    package, module = "gym-sailing", "gym_sailing.envs"
    sample_size = (2, 53, 200)
    schema = schema_of("left straight right", columns_of("speed", "heading", "turning", "bearing", "distance"))

    def make(self, module: Any) -> Any:
        return OwnRandomState(Repeating(SeededFirst(module.SailboatDiscreteEnv()), 5))

    def expert(self, states: Floats) -> Ints:
        """Sail at the angle to the wind that gains the most, and tack when the mark can be reached."""
        heading, turning = states[:, 1], states[:, 2]
        # Stalled in the wind's eye, the boat drifts backwards, and only a steady rudder gets it out.
        is_stalled = (np.abs(heading) < 0.6) & (np.abs(turning) < 0.015)
        return np.where(is_stalled, 0, self._beating(states, angle=0.9, tack_at=0.9))

    def rule(self, states: Floats) -> Ints:
        """Point too close to the wind, where the boat is slow."""
        return self._beating(states, angle=0.6, tack_at=0.8)

    def _beating(self, states: Floats, angle: float, tack_at: float) -> Ints:
        """Headings and bearings count from the wind's eye, and are positive to the left."""
        _, heading, turning, bearing, _ = states.T
        coming_heading = heading + 15 * turning
        side = np.where(np.abs(bearing) > tack_at, np.sign(bearing), np.where(coming_heading < 0, -1, 1))
        course = side * np.maximum(angle, side * bearing)
        error = (course - coming_heading + np.pi) % (2 * np.pi) - np.pi
        return np.select([error > 0.1, error < -0.1], [0, 2], 1)


_EAST, _SOUTH = 0, 1
_STRIDES = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
_LEFT, _RIGHT, _FORWARD = range(3)
_WALL, _BALL, _AGENT = 2, 6, 10
"""MiniGrid's codes."""


@dataclass(frozen=True)
class Obstacles(OutsideTask):
    """Cross a room in which four balls wander. Only the end pays: the goal, more if soon, or −1 for a collision."""

    gamma: Discount = 0.95
    episodes: Episodes = 600
    noise: Probability = 0.1

    package, module = "minigrid", "minigrid"
    sample_size = (25, 340, 64)
    schema = schema_of(
        "left right forward",
        columns_of("x", "y", "facing", *(f"blocked_{side}" for side in ("ahead", "right", "behind", "left"))),
    )

    def make(self, module: Any) -> Any:
        return module.wrappers.FullyObsWrapper(module.envs.DynamicObstaclesEnv(max_steps=self.sample_size[2]))

    def state(self, observation: dict[str, Any]) -> list[int]:
        """Where the agent is, and which of the cells around it are taken."""
        objects, facing = observation["image"][..., 0], observation["direction"]
        position = np.argwhere(objects == _AGENT)[0]
        around = objects[tuple((position + np.roll(_STRIDES, -facing, axis=0)).T)]
        return [*position, facing, *((around == _WALL) | (around == _BALL))]

    def expert(self, states: Floats) -> Ints:
        """Head east or south, towards the goal, and swap one for the other when the way is blocked."""
        facing, is_blocked = states[:, 2], states[:, 3] > 0
        is_onward = (facing == _EAST) | (facing == _SOUTH)
        turn = np.where((facing == _EAST) | (facing == 3), _RIGHT, _LEFT)
        return np.where(is_onward & ~is_blocked, _FORWARD, turn)

    def rule(self, states: Floats) -> Ints:
        """Go straight, and turn right at whatever is in the way."""
        return np.where(states[:, 3] > 0, _RIGHT, _FORWARD)
