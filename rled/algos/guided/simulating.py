"""A second judge, for logs whose moves and rewards are all but certain: roll-outs in a simulator learned from them."""

import numpy as np

from rled.algos.base import Fit, Problem, given
from rled.algos.grid import from_grid
from rled.algos.planners.smooth.selection import surest_gain, try_candidates
from rled.algos.planners.smooth.simulator import MIN_LOG_ROWS, LearnedModel, unweighted
from rled.features.actions import space_of
from rled.nuisance.expert import plausible_rules
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import Scorer, mapped

_MOST_COLUMNS = 16
_WELL_EXPLAINED = 0.95  # with rougher models of the reward, both halves prefer the same wrong policy
_NAMES = {"rules": "linear_rules", "plan": "smooth_planner"}


def winner_in_simulation(problem: Problem, fits: dict[str, Fit], rng: np.random.Generator) -> tuple[str, Fit] | None:
    """What clearly beats the first of the `fits`: another of them, or the simulator's own rules or plan."""
    schema = problem.schema
    if len(schema.columns) > _MOST_COLUMNS or len(given(problem.transitions)) < MIN_LOG_ROWS:
        return None
    coarse = unweighted(problem.on_grid(), rng)
    simulator = LearnedModel(coarse, rng)
    if simulator.reward_variance_explained() < _WELL_EXPLAINED:
        return None
    to_grid = np.eye(schema.n_actions)[:, space_of(schema).anchors]
    ready: dict[str, Scorer] = {name: mapped(fit.policy.scores, to_grid) for name, fit in fits.items()}
    # A plan would chase a hope that no row bears out.
    parts = [*ready, "rules", *([] if simulator.hopeful else ["plan"])]
    rules = plausible_rules(coarse.schema, *coarse.tables(), rng)[1].rules
    trials = try_candidates(coarse, {name: {name: 1.0} for name in parts}, ready, rules, simulator, rng)
    if not (best := surest_gain(trials.returns.cautious)):
        return None
    if parts[best] in fits:
        return parts[best], fits[parts[best]]
    return _NAMES[parts[best]], Fit(from_grid(schema, GreedyPolicy(trials.scorers[best], None)))
