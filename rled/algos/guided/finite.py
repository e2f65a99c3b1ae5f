"""Guided planning where states recur."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from rled.algos.base import Fit, Problem
from rled.algos.guided.dynamics import Model, fit_dynamics
from rled.algos.guided.expert import CLONERS, Cloners, Trust
from rled.algos.guided.knobs import K
from rled.algos.guided.planner import Planner, given_evidence
from rled.algos.guided.rewards import Rewards, fit_rewards
from rled.algos.guided.tally import Tally
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import ForestScores, TableScores
from rled.streams import draw_seed
from rled.trees.forest import Forest


def fit_finite(problem: Problem, rng: np.random.Generator) -> Fit:
    tally = Tally.of(problem)
    return finish(
        problem,
        tally,
        fit_dynamics(tally, rng),
        fit_rewards(tally, rng),
        Cloners.fit(tally, rng) if tally.shown.any() else None,
        rng,
    )


def finish(
    problem: Problem,
    tally: Tally,
    model: Model,
    rewards: Rewards,
    cloners: Cloners | None,
    rng: np.random.Generator,
    fallback: bool = True,
) -> Fit:
    planner = Planner(tally, model, rewards, min(problem.gamma, K.gmax))
    values, q = planner.solve(np.zeros(tally.n_states))
    errors = planner.errors(values)
    diagnostics = {**model.diagnostics, "reward_terms": ", ".join(rewards.terms) or "a constant"}
    gaps = q.std(axis=1)[~tally.terminal].mean() or 1.0
    errors = np.sqrt(errors**2 + (K.base * gaps) ** 2 / (1 + tally.logged))
    penalty = K.pess * errors - K.visit * errors.mean() * tally.shown.any(axis=1, keepdims=True)
    if cloners and K.use:
        temperatures = K.tau * np.sqrt((errors**2).mean(axis=1, keepdims=True))
        trust = Trust.fit(tally, cloners, q / temperatures, rng)
        evidence, temperatures = trust.evidence(tally, cloners), temperatures * trust.doubt_factor
        values, q = planner.solve(values, lambda q: given_evidence(q - penalty, temperatures, evidence, tally.allowed))
        diagnostics |= {
            "expert_slips": float(trust.slips),
            "expert_mistaken": float(trust.mistaken),
            "doubt_factor": float(trust.doubt_factor),
        }
        diagnostics |= {f"{name}_cloner_weight": float(w) for name, w in zip(CLONERS, trust.weights, strict=True)}
    else:
        values, q = planner.solve(values, lambda q: q - penalty)
    alive = ~tally.terminal
    advantages = (q - q.mean(axis=1, keepdims=True))[alive]
    other = None
    if fallback:
        forest = ExtraTreesRegressor(10, max_leaf_nodes=500, random_state=draw_seed(rng))
        other = ForestScores(tally.schema, Forest.from_sklearn(forest.fit(tally.inputs[alive], advantages)))
    return Fit(GreedyPolicy(TableScores.of(tally.states[alive], advantages, other), draw_seed(rng)), diagnostics)
