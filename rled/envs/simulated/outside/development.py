"""The half of the outside simulators on which learners may be developed."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from rled.arrays import Floats, Ints
from rled.envs.simulated.outside.base import OutsideTask
from rled.envs.simulated.process import Episodes, columns_of, schema_of
from rled.settings import Discount, Probability


@dataclass(frozen=True)
class FlappyBird(OutsideTask):
    """Fly through the gaps between pipes. The rule is good, and only its noise makes the log poor."""

    episodes: Episodes = 100
    noise: Probability = 0.1

    package, module = "flappy-bird-gymnasium", "flappy_bird_gymnasium"
    sample_size = (2, 150, 250)
    schema = schema_of(
        "glide flap",
        columns_of(
            *(f"pipe_{pipe}_{part}" for pipe in (1, 2, 3) for part in ("x", "top", "bottom")),
            "y",
            "y_velocity",
            "rotation",
        ),
    )

    def make(self, module: Any) -> Any:
        return module.FlappyBirdEnv(use_lidar=False)

    def expert(self, states: Floats) -> Ints:
        """Flap at the last moment before the next frame would take the bird too low for the gap."""
        next_fall = 10 * states[:, 10] + 1
        return (self._clearance(states) - next_fall < 3).astype(int)

    def rule(self, states: Floats) -> Ints:
        """Flap below a fixed line, whatever the speed."""
        return (self._clearance(states) < 12).astype(int)

    def _clearance(self, states: Floats) -> Floats:
        """The pixels between the bird and the lower lip of the gap ahead. Heights count from the top."""
        is_behind = 288 * states[:, 0] + 52 < 57
        lip = 512 * np.where(is_behind, states[:, 5], states[:, 2])
        lip = np.where(lip < 512, lip, 250)  # no pipe is in sight yet
        return lip - (512 * states[:, 9] + 24)


_ECHELONS = ("shop", "depot", "plant")
_LEAD_TIMES = (3, 5, 10)
_BATCH = 30
_PERIODS = 30
_ORDERS = tuple(itertools.product((0, _BATCH), repeat=3))


@dataclass(frozen=True)
class SupplyChain(OutsideTask):
    """OR-Gym's inventory with lost sales: each of three echelons orders a batch or nothing, for 30 periods."""

    gamma: Discount = 0.99
    episodes: Episodes = 200

    package, module = "or-gymnasium", "or_gymnasium"
    sample_size = (14, 334, _PERIODS)
    schema = schema_of(
        tuple("/".join(map(str, orders)) for orders in _ORDERS),
        columns_of(
            *(f"{echelon}_stock" for echelon in _ECHELONS),
            *(f"{echelon}_order_{ago}_ago" for ago in range(10, 0, -1) for echelon in _ECHELONS),
        ),
        _PERIODS,
    )

    def make(self, module: Any) -> Any:
        return module.InvManagementLostSalesEnv()

    def command(self, action: int) -> Ints:
        return np.array(_ORDERS[action])

    def expert(self, states: Floats) -> Ints:
        """Keep a base stock for each echelon with those below it, and order nothing that would come too late."""
        is_short = self._positions(states).cumsum(axis=1) < [80, 200, 400]
        is_in_time = states[:, [-1]] + np.cumsum(_LEAD_TIMES) < _PERIODS - np.array([0, 1, 2])
        return (is_short & is_in_time) @ np.array([4, 2, 1])

    def rule(self, states: Floats) -> Ints:
        """Each echelon minds only its own stock and goes on ordering to the end."""
        return (self._positions(states) < [90, 120, 210]) @ np.array([4, 2, 1])

    def _positions(self, states: Floats) -> Floats:
        """Each echelon's stock with what it has on order (N, 3)."""
        orders = states[:, 3:-1].reshape(-1, 10, 3)
        on_order = [orders[:, -lead_time:, echelon].sum(axis=1) for echelon, lead_time in enumerate(_LEAD_TIMES)]
        return states[:, :3] + np.column_stack(on_order)


_INFUSIONS = (0, 50, 100, 150, 200)


@dataclass(frozen=True)
class Anaesthesia(OutsideTask):
    """Infuse propofol so that a patient's noisy index of consciousness (BIS) stays between 40 and 60."""

    episodes: Episodes = 400

    package, module = "anesthesim", "anesthesim.envs.propofol_control"
    sample_size = (2, 50, 200)
    schema = schema_of(tuple(map(str, _INFUSIONS)), columns_of("in_plasma", "at_effect_site", "bis", "last_rate"))

    def make(self, module: Any) -> Any:
        return module.PropofolControlEnv(difficulty="hard")

    def command(self, action: int) -> list[int]:
        return [_INFUSIONS[action]]

    def state(self, observation: Floats) -> Floats:
        """Less the index's distance from 50, which repeats it, and the clock, which changes nothing."""
        return observation[[0, 1, 2, 4]]

    def expert(self, states: Floats) -> Ints:
        """Steer the level in the plasma, which leads the effect, to the one that gives an index of 50."""
        in_plasma, at_effect_site = states[:, 0], states[:, 1]
        lack = 2 * 3.25 - in_plasma - at_effect_site
        return np.clip(np.round(3 + 4 * lack), 0, 4).astype(int)

    def rule(self, states: Floats) -> Ints:
        """Go by the monitor alone, and change the rate only once the index has left its band."""
        bis = states[:, 2]
        return np.select([bis > 60, bis < 40], [4, 0], 2)


@dataclass(frozen=True)
class Breakout(OutsideTask):
    """MinAtar's game on a board of 10 by 10, in which one move in ten repeats the move before."""

    episodes: Episodes = 300

    package, module = "minatar", "minatar.gym"
    sample_size = (3, 320, 150)
    schema = schema_of(
        "stay left right",
        columns_of("paddle", "ball_x", "ball_y", "ball_dx", "ball_dy", *(f"bricks_{x}" for x in range(10))),
    )

    def make(self, module: Any) -> Any:
        return module.BaseEnv("breakout", use_minimal_action_set=True)

    def state(self, observation: Any) -> list[int]:
        """Where the picture's objects are, how the ball last moved, and the bricks left in each column."""
        (_, paddle), (y, x), (last_y, last_x) = (divmod(observation[..., layer].argmax(), 10) for layer in range(3))
        return [paddle, x, y, x - last_x, y - last_y, *observation[..., 3].sum(axis=0)]

    def expert(self, states: Floats) -> Ints:
        """Wait where the ball will come down, and follow it while it rises."""
        paddle, x, y, dx, dy = states[:, :5].T
        dx = np.where(dx == 0, np.where(x < 5, 1, -1), dx)  # it has just met a wall
        is_falling = (dy > 0) | ((dy == 0) & (y < 8))
        unfolded = (x + dx * np.where(is_falling, 8 - y, y)) % 20
        landing = np.minimum(unfolded, 19 - unfolded)
        return self._towards(paddle, np.where(is_falling, landing, x + dx))

    def rule(self, states: Floats) -> Ints:
        """Chase the ball's next column, with no thought of the walls."""
        paddle, x, _, dx = states[:, :4].T
        return self._towards(paddle, x + dx)

    def _towards(self, paddle: Floats, target: Floats) -> Ints:
        return np.select([target < paddle, target > paddle], [1, 2], 0)


_RELEASES = (0, 20, 35, 50, 65, 80)


@dataclass(frozen=True)
class Reservoir(OutsideTask):
    """Release water from a dam. Each unit above the flood level costs as much as each that the farms lack."""

    gamma: Discount = 0.95
    episodes: Episodes = 100

    package, module = "mo-gymnasium", "mo_gymnasium.envs.water_reservoir.dam_env"
    sample_size = (4, 100, 100)
    schema = schema_of(tuple(map(str, _RELEASES)), columns_of("level"))

    def make(self, module: Any) -> Any:
        return module.DamEnv()

    def command(self, action: int) -> Floats:
        return np.array([_RELEASES[action]], dtype=float)

    def expert(self, states: Floats) -> Ints:
        """Meet the farms' demand, and release more where the next inflow would flood."""
        return 3 + np.digitize(states[:, 0], [65, 80])

    def rule(self, states: Floats) -> Ints:
        """Hoard against a drought: ration the farms until the lake is over its flood level."""
        return np.select([states[:, 0] < 55, states[:, 0] < 90], [2, 3], 5)
