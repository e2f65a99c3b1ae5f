"""Guided planning where states recur: estimate a model and its errors, then plan with the expert as evidence."""

import numpy as np

from rled.algos.base import Fit, Problem
from rled.algos.guided.dynamics import fit_dynamics
from rled.algos.guided.expert import MEDIAN_PESSIMISM
from rled.algos.guided.guide import Guide
from rled.algos.guided.habits import fit_habits, imitate
from rled.algos.guided.parts import NO_PART, Part
from rled.algos.guided.planner import Planner
from rled.algos.guided.rewards import fit_rewards
from rled.arrays import Floats
from rled.models.counts import Tally
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import TableScores
from rled.streams import draw_seed

_MAX_GAMMA = 0.999  # an estimated model may hold a loop that never ends, which has no value at γ = 1
_LEAST_ERROR = 0.3  # of an unlogged pair, as a share of the usual spread between a state's actions
_NOVELTY_COST = 0.4  # of an action that the log avoids in all similar states


def fit_finite(problem: Problem, rng: np.random.Generator, without: Part = NO_PART) -> Fit:
    """Rewards, values and errors are in units of the rewards' standard deviation throughout."""
    tally = Tally.of(problem.schema, *problem.tables(), problem.states, with_unseen=Part.UNSEEN_STATES not in without)
    if not problem.transitions:
        return _follow_expert(tally, rng)
    model, rewards = fit_dynamics(tally, rng, without), fit_rewards(tally, rng, without)
    if Part.REWARD_CEILING not in without:
        rewards = rewards.capped(tally, model)
    habits = np.ones(tally.shown.shape) if Part.HABITS in without else fit_habits(tally, rng)
    novelty = (1 - habits).clip(0) / np.sqrt(1 + tally.logged)

    planner = Planner(tally, model, rewards, min(problem.gamma, _MAX_GAMMA))
    values, q = planner.solve(np.zeros(tally.n_states))
    spread = q.std(axis=1, where=tally.allowed)[~tally.terminal].mean() or 1.0
    errors = np.sqrt(planner.variances(values) + (_LEAST_ERROR * spread) ** 2 / (1 + tally.logged) + novelty**2)

    guide = None
    if tally.shown.any() and Part.EXPERT not in without:
        guide = Guide.fit(tally, habits, q, errors, rng, without)
    pessimism = guide.trust.pessimism if guide else MEDIAN_PESSIMISM
    # A logged step pays no penalty on average, or ending the episode would look like an escape.
    penalties = pessimism * (errors - errors.take(tally.pairs).mean()) + _NOVELTY_COST * novelty
    if Part.PESSIMISM in without:
        penalties[:] = 0
    doubted = 0 if Part.DOUBTED_PROMISES in without else novelty
    usual = habits * tally.allowed

    def correct(q: Floats) -> tuple[Floats, Floats]:
        """What a novel action promises beyond the log's habit is the model's guess, however large it is."""
        promises = q - np.average(q, axis=1, weights=usual, keepdims=True)
        q = q - doubted * promises.clip(0) - penalties
        return guide.correct(q) if guide else (q, q)

    _, scores = planner.solve(values, correct)

    is_seen = tally.appearances > 0
    diagnostics = {
        "states_seen": int(is_seen.sum()),
        "states_inferred": int((~is_seen).sum()),
        "share_of_pairs_logged": float((tally.logged > 0)[tally.allowed & (is_seen & ~tally.terminal)[:, None]].mean()),
        "reward_model": "; ".join(rewards.terms) or "a constant",
        **model.diagnostics,
        "pessimism_in_standard_errors": float(pessimism),
        **(guide.diagnostics(scores) if guide else {}),
    }
    return Fit(_policy(tally, scores, rng), diagnostics)


def _follow_expert(tally: Tally, rng: np.random.Generator) -> Fit:
    """Without a log every action is worth the same to the model, and the expert's evidence alone decides."""
    ones = np.ones(tally.shown.shape)
    guide = Guide.fit(tally, habits=ones, q=0 * ones, errors=ones, rng=rng, without=NO_PART)
    keys = ("states_demonstrated", "expert_slip_rate", "forest_cloner_weight", "linear_cloner_weight")
    diagnostics = guide.diagnostics(guide.evidence)
    return Fit(_policy(tally, guide.evidence, rng), {key: diagnostics[key] for key in keys})


def _policy(tally: Tally, scores: Floats, rng: np.random.Generator) -> GreedyPolicy:
    """A table of advantages, and for states beyond it trees that imitate the table."""
    alive = np.flatnonzero(~tally.terminal)
    scores, allowed = scores[alive], tally.allowed[alive]
    # An action that a state has never offered comes last there.
    scores = np.where(allowed, scores, scores - np.ptp(scores, axis=1, keepdims=True) - 1)
    advantages = scores - scores.max(axis=1, keepdims=True)
    fallback = imitate(tally, alive, advantages.argmax(axis=1), rng)
    return GreedyPolicy(TableScores.of(tally.states[alive], advantages, fallback), draw_seed(rng))
