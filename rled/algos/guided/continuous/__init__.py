"""Guided learning where states do not recur. docs/guided-continuous.md explains the method."""

from typing import Any

import numpy as np

from rled.algos.base import Fit, Problem
from rled.algos.guided.continuous.contest import hold_contest
from rled.algos.guided.continuous.expert_model import model_expert
from rled.algos.guided.continuous.simulator import MIN_LOG_ROWS, Simulator
from rled.policies.kinds import GreedyPolicy
from rled.streams import draw_seed

_MOST_DOUBT = 0.5


def fit_continuous(problem: Problem, rng: np.random.Generator) -> Fit:
    """Make candidates from both tables, and keep the one that does best in a simulator learned from the log."""
    shown, log = problem.tables()
    seed, expert = draw_seed(rng), model_expert(problem, rng)
    diagnostics: dict[str, Any] = {"chosen_policy": "clone"}
    if shown:
        diagnostics |= {"expert_slip_rate": expert.slip_rate, "share_of_linear_rules_in_clone": expert.rule_share}
    if shown and len(log) < MIN_LOG_ROWS:
        unused = f"a log of under {MIN_LOG_ROWS} rows is too short to learn from, so the policy only copies the expert"
        return Fit(GreedyPolicy(expert.clone, seed), diagnostics, (unused,) if log else ())

    simulator = Simulator(problem, rng)
    contest = hold_contest(problem, expert, simulator, rng)
    winner = contest.winner()
    doubted = float(contest.returns.doubts[winner].sum() / contest.returns.steps[winner].sum())
    diagnostics |= {
        "chosen_policy": contest.names[winner],
        "reward_variance_explained": simulator.reward_variance_explained(),
        "reward_assumed_beyond_the_log": simulator.unknown_rate,
        "share_of_steps_beyond_the_log": doubted,
    }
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
