"""A primal-dual active-set method for APID's quadratic programme on tabular features.

Without its slacks the programme is: minimise f(w) + Σⱼ cⱼ·(max_a [w(sⱼ,a) + l(aⱼ,a)] − w(sⱼ,aⱼ)) over the J distinct
demonstrations. The method guesses which actions tie for each max. It holds those level, by a stiff penalty with
multipliers p (J, A) that sum to cⱼ, and takes a Newton step. An action that rises above the tie joins it, and one
whose multiplier turns negative leaves. When neither happens and the step vanishes, the KKT conditions hold.
"""

from dataclasses import dataclass

import numpy as np

from rled.algos.baselines.elimination import TabularQuadratic
from rled.arrays import Bools, Floats, Ints
from rled.compiled import compiled, inlined

_MAX_STEPS = 150
_BOLD_STEPS = 4
_SHARE_THAT_LEAVES = 0.4
_STIFFNESS = 30.0  # far above the curvature of f, yet low enough that the multipliers keep their digits
# As shares of the largest value. A step this small leaves an error that is smaller by orders of magnitude again.
_LAST_STEP = 1e-7
_RISE = 1e-10
_ROUNDING = 1e-15


@dataclass(frozen=True, eq=False)
class Hinges:
    """Each distinct demonstration's situation, action, cost cⱼ, and `margins` (J, A), -inf where barred."""

    situations: Ints
    actions: Ints
    costs: Floats
    margins: Floats


class ActiveSet:
    """Solves one programme after another, each from the ties of the last. `states` (J,) are the hinges' rows of w."""

    _weights: Floats
    _multipliers: Floats
    _tied: Bools

    def __init__(self, hinges: Hinges, states: Ints, shape: tuple[int, int]) -> None:
        counts = hinges.costs > 0
        self._hinges = (states[counts], hinges.costs[counts], hinges.margins[counts])
        self._rng = np.random.default_rng(0)  # it decides the path to the optimum, not the optimum
        self._pulls = np.zeros(shape)
        np.add.at(self._pulls, (states, hinges.actions), hinges.costs)
        self._restart()

    def minimise(self, quadratic: TabularQuadratic) -> Floats | None:
        """The optimal w (K, A), or None if the guesses do not settle, which the method does not rule out."""
        weights, tied, multipliers = self._weights, self._tied, self._multipliers
        states, costs, margins = self._hinges
        changed: Ints = np.arange(len(weights))
        for n_steps in range(_MAX_STEPS):
            if len(changed) and not quadratic.factor(_penalties(tied, states, len(weights)), changed):
                break
            slopes = quadratic.gradient(weights) - self._pulls
            _add_forces(slopes, weights, tied, multipliers, states, costs, margins)
            step = quadratic.solve(slopes)
            weights = weights - step
            multipliers = _forces(weights, tied, multipliers, states, costs, margins)
            joins, leaves = _moves(tied, weights, multipliers, states, margins)
            if n_steps >= _BOLD_STEPS and leaves.any():  # all moves at once can go round in a circle
                leaves &= self._rng.random(leaves.shape) < _SHARE_THAT_LEAVES
                leaves |= (multipliers == multipliers.min()) & ~joins.any()
            changed = _retie(tied, joins | leaves, states, len(weights))
            if not len(changed) and _largest(step) <= _LAST_STEP * _largest(weights):
                self._weights, self._multipliers = weights, multipliers
                return weights
        self._restart()
        return None

    def _restart(self) -> None:
        _, _, margins = self._hinges
        self._weights = np.zeros(self._pulls.shape)
        self._multipliers = np.zeros(margins.shape)
        self._tied = np.isfinite(margins)


@compiled
def _penalties(tied: Bools, states: Ints, n_states: int) -> Floats:
    """The penalty's Hessian (K, A, A): the stiffness times the projection that takes out each tie's mean."""
    n_actions = tied.shape[1]
    blocks = np.zeros((n_states, n_actions, n_actions))
    for j in range(len(states)):
        share = 1 / tied[j].sum()
        for action in range(n_actions):
            for other in range(n_actions):
                if tied[j, action] and tied[j, other]:
                    blocks[states[j], action, other] += _STIFFNESS * ((action == other) - share)
    return blocks


@compiled
def _forces(weights: Floats, tied: Bools, multipliers: Floats, states: Ints, costs: Floats, margins: Floats) -> Floats:
    """The penalty's gradient (J, A), which is also the next estimate of the multipliers."""
    forces = np.zeros(tied.shape)
    for j in range(len(states)):
        level, total, count = _level(weights, tied, states, margins, j), 0.0, 0
        for action in range(tied.shape[1]):
            if tied[j, action]:
                rise = weights[states[j], action] + margins[j, action] - level
                forces[j, action] = multipliers[j, action] + _STIFFNESS * rise
                total += forces[j, action]
                count += 1
        for action in range(tied.shape[1]):
            forces[j, action] += tied[j, action] * (costs[j] - total) / count
    return forces


@compiled
def _add_forces(
    slopes: Floats, weights: Floats, tied: Bools, multipliers: Floats, states: Ints, costs: Floats, margins: Floats
) -> None:
    forces = _forces(weights, tied, multipliers, states, costs, margins)
    for j in range(len(states)):
        for action in range(slopes.shape[1]):
            slopes[states[j], action] += forces[j, action]


@compiled
def _moves(tied: Bools, weights: Floats, multipliers: Floats, states: Ints, margins: Floats) -> tuple[Bools, Bools]:
    """The actions (J, A) that should join a tie, and those that should leave one."""
    joins, leaves, scale = np.zeros_like(tied), np.zeros_like(tied), _largest(weights)
    for j in range(len(states)):
        level = _level(weights, tied, states, margins, j)
        for action in range(tied.shape[1]):
            if tied[j, action]:
                leaves[j, action] = multipliers[j, action] < -_ROUNDING * _STIFFNESS * scale
            else:
                joins[j, action] = weights[states[j], action] + margins[j, action] > level + _RISE * scale
    return joins, leaves


@compiled
def _retie(tied: Bools, moves: Bools, states: Ints, n_states: int) -> Ints:
    """Make the `moves` (J, A), and return the states whose ties changed."""
    changed = np.zeros(n_states, dtype=np.bool_)
    for j in range(len(states)):
        for action in range(tied.shape[1]):
            tied[j, action] ^= moves[j, action]
            changed[states[j]] |= moves[j, action]
    return np.flatnonzero(changed)


@compiled
def _largest(values: Floats) -> float:
    return np.abs(values).max()


@inlined
def _level(weights: Floats, tied: Bools, states: Ints, margins: Floats, j: int) -> float:
    total, count = 0.0, 0
    for action in range(tied.shape[1]):
        if tied[j, action]:
            total += weights[states[j], action] + margins[j, action]
            count += 1
    return total / count
