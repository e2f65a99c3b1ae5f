"""Guided learning where states do not recur: candidates from both tables, tried in a simulator learned from the log."""

from dataclasses import replace

import numpy as np

from rled.algos.base import Fit, Problem
from rled.algos.guided.expert_model import model_expert
from rled.algos.guided.simulator import Simulator
from rled.algos.guided.smooth_q import plan
from rled.algos.guided.trials import Trials
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import Scorer, SummedScores
from rled.streams import draw_seed

_MIN_LOG_ROWS = 16
_MAX_HORIZON = 200
_TRUSTS = (3.0, 1.0, 0.3)


def fit_continuous(problem: Problem, rng: np.random.Generator) -> Fit:
    shown, log = problem.tables()
    seed = draw_seed(rng)
    expert = model_expert(problem, shown, rng) if shown else None
    if expert and len(log) < _MIN_LOG_ROWS:
        return Fit(GreedyPolicy(expert.clone, seed))
    simulator = Simulator(problem, log, rng)
    horizon = int(np.ceil(2.5 / max(1 - problem.gamma, 2.5 / _MAX_HORIZON)))
    planned = plan(problem, simulator, np.vstack([log.states, shown.states]), horizon, rng)
    if not expert:
        return Fit(GreedyPolicy(planned, seed))
    firsts = log.states[np.append(True, ~log.continues()[:-1])]
    starts = np.vstack([table[rng.integers(len(table), size=500)] for table in (firsts, shown.states)])
    trials = Trials(problem, simulator, starts, horizon)
    best = np.argsort(-trials.of_rules(expert.rules, 16, rng).cautious.mean(axis=1), kind="stable")[:8]
    elite = replace(expert.rules, weights=expert.rules.weights[best], offsets=expert.rules.offsets[best])
    candidates: dict[str, Scorer] = {"clone": expert.clone, "rules": elite}
    candidates |= {
        f"plan + {trust:g} × clone": SummedScores((planned, expert.clone), np.array([1, trust])) for trust in _TRUSTS
    }
    candidates["plan"] = planned
    returns = trials.of_scorers(list(candidates.values()), 192, rng)
    gains = returns.cautious - returns.cautious[0]
    chosen = list(candidates)[np.argmax(gains.mean(axis=1) - gains.std(axis=1))]
    return Fit(GreedyPolicy(candidates[chosen], seed), {"chosen": chosen})
