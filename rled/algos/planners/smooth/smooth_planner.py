"""Planning in a smooth model that is learned from the log."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rled.algos.base import TABLES, Algorithm, Fit, Problem, check_some_table
from rled.algos.planners.smooth.selection import recipes_for, try_candidates
from rled.algos.planners.smooth.simulator import MIN_LOG_ROWS, LearnedModel, unweighted
from rled.nuisance.expert import ExpertModel, model_expert
from rled.policies.kinds import GreedyPolicy
from rled.streams import draw_seed

_MOST_DOUBT = 0.5


@dataclass(frozen=True)
class SmoothPlanner(Algorithm):
    """docs/planners.md gives the method."""

    uses = TABLES
    takes_elapsed = True
    takes_weights = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        check_some_table(problem)
        problem = unweighted(problem, rng)
        return _plan(problem, model_expert(problem.schema, *problem.tables(), rng), rng)


def _plan(problem: Problem, expert: ExpertModel, rng: np.random.Generator) -> Fit:
    """Make candidates from both tables, and keep the one that does best in a simulator learned from the log."""
    demonstrations, log = problem.tables()
    seed = draw_seed(rng)
    diagnostics: dict[str, Any] = {"chosen_policy": "clone"}
    if demonstrations:
        diagnostics["expert_slip_rate"] = expert.slip_rate
        diagnostics |= {f"share_of_{name}_in_clone": share for name, share in expert.shares.items()}
    if demonstrations and len(log) < MIN_LOG_ROWS:
        unused = f"a log of under {MIN_LOG_ROWS} rows is too short to learn from, so the policy only copies the expert"
        return Fit(GreedyPolicy(expert.clone, seed), diagnostics, (unused,) if log else ())

    simulator = LearnedModel(problem, rng)
    recipes = recipes_for(bool(demonstrations), simulator.hopeful)
    contest = try_candidates(problem, recipes, {"clone": expert.clone}, expert.rules, simulator, rng)
    winner = contest.winner()
    doubted = float(contest.returns.doubts[winner].sum() / contest.returns.steps[winner].sum())
    diagnostics |= {
        "chosen_policy": contest.names[winner],
        "reward_variance_explained": simulator.reward_variance_explained(),
        "reward_assumed_beyond_the_log": simulator.unknown_rate,
        "share_of_steps_beyond_the_log": doubted,
    }
    if demonstrations:
        diagnostics["teacher_beaten_in_simulation"] = contest.is_teacher_beaten
    for name, returns in zip(contest.names, contest.returns.cautious, strict=True):
        diagnostics[f"cautious_return_of_{name}"] = float(returns.mean())

    warnings = []
    if np.ptp(log.rewards) == 0 and not log.terminated.any():
        aim = "soon" if simulator.hopeful else "late"
        guess = f"; the policy assumes that episodes end outside the logged states, and should end {aim}"
        warnings.append(f"every logged step pays the same and none ends an episode{guess if log.rewards[0] else ''}")
    elif doubted > _MOST_DOUBT:
        warnings.append(f"in simulation, {doubted:.0%} of the policy's decisions are unlike any in the log")
    return Fit(GreedyPolicy(contest.scorers[winner], seed), diagnostics, tuple(warnings))
