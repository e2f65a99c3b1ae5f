"""Planning on counts: estimate a model and its errors, then plan with the expert as evidence."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from rled.algos.base import TABLES, Algorithm, Fit, Need, Problem, check_some_table
from rled.algos.planners.counts.behaviour import behaviour_ratios, imitate
from rled.algos.planners.counts.discounts import Discounts
from rled.algos.planners.counts.dynamics import fit_dynamics
from rled.algos.planners.counts.expert import MEDIAN_PESSIMISM
from rled.algos.planners.counts.guide import Guide
from rled.algos.planners.counts.rewards import fit_rewards
from rled.algos.planners.counts.value_iteration import ValueIteration
from rled.algos.tiny import tiny_problem
from rled.arrays import Floats
from rled.data.index import StateIndex, distinct
from rled.data.schema import Schema
from rled.data.weights import thinned
from rled.errors import RledError
from rled.nuisance.counts import Tally
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import TableScores
from rled.streams import draw_seed
from rled.study.confounding import Confounding, may_be_confounded, reweighted

_LONGEST_LOOP = 0.99  # as a discount
_LEAST_ERROR = 0.3  # of an unlogged pair, as a share of the usual spread between a state's actions
_NOVELTY_COST = 0.4  # of an action that the log avoids in all similar states


@dataclass(frozen=True)
class CountPlanner(Algorithm):
    """docs/planners.md gives the method."""

    uses = TABLES | Need.STATES
    takes_elapsed = takes_weights = takes_context = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        check_some_table(problem)
        return self.plan(deconfounded(problem, rng), rng)

    def plan(self, problem: Problem, rng: np.random.Generator) -> Fit:
        """On a log whose weights leave its actions depending on the state alone. Only those within a pair matter."""
        demonstrations, log = problem.tables()
        pairs = distinct(log.states)[1] * problem.schema.n_actions + log.actions
        demonstrations, log = thinned(demonstrations, distinct(demonstrations.states)[1], rng), thinned(log, pairs, rng)
        tally = Tally.of(problem.schema, demonstrations, log.shaped(problem.gamma), problem.states)
        if not problem.transitions:
            return _follow_expert(tally, rng)
        plan = plan_on_counts(tally, problem.gamma**log.gaps, rng)
        return Fit(_policy(tally, plan.scores, rng), plan.diagnostics)

    def check(self, schema: Schema) -> None:
        if not schema.finite:
            raise RledError("count_planner counts visits, so it needs states that recur; try guided")

    def warm_up(self) -> None:
        self.fit(tiny_problem(), np.random.default_rng(0))


def deconfounded(problem: Problem, rng: np.random.Generator) -> Problem:
    """With weights under which a pair's rows are a fair sample of its outcomes. Logged probabilities need no model."""
    log = problem.transitions
    if not log:
        return problem
    if log.action_probabilities is not None and log.has_probability.all():
        return replace(problem, transitions=reweighted(log, 1 / log.action_probabilities))
    problem, study = problem.studied(rng)
    if not may_be_confounded(study):
        return problem
    return replace(problem, transitions=Confounding.of(study, problem.schema, log).weighted_log)


@dataclass(frozen=True, eq=False)
class Plan:
    """The actions' `scores` (S, A). The planned `values` (S,) never exceed the model's own `optimal_values`."""

    scores: Floats
    values: Floats
    optimal_values: Floats
    diagnostics: dict[str, Any]


def plan_on_counts(tally: Tally, discounts: Floats | float, rng: np.random.Generator) -> Plan:
    """With each row's discount (N,), or one for all. Rewards, values and errors are in units of the rewards' spread."""
    model = fit_dynamics(tally, rng)
    rewards, habits = fit_rewards(tally, rng).capped(tally, model), behaviour_ratios(tally, rng)
    novelty = (1 - habits).clip(0) / np.sqrt(1 + tally.logged)
    iteration = ValueIteration(tally, model, rewards, Discounts.of(tally, discounts))
    optimal_values, q = iteration.solve(np.zeros(tally.n_states))

    spread = q.std(axis=1, where=tally.allowed)[~tally.terminal].mean() or 1.0
    errors = np.sqrt(
        iteration.variances(optimal_values) + (_LEAST_ERROR * spread) ** 2 / (1 + tally.logged) + novelty**2
    )
    guide = Guide.fit(tally, habits, q, errors, rng) if tally.demonstrated.any() else None
    pessimism = guide.trust.pessimism if guide else MEDIAN_PESSIMISM
    # Only an error beyond a logged step's usual one costs, or ending the episode would look like an escape.
    penalties = pessimism * (errors - errors.take(tally.pairs).mean()) + _NOVELTY_COST * (
        novelty + _loops(tally, iteration.discounts.usual)
    )
    usual = habits * tally.allowed

    def correct(q: Floats) -> tuple[Floats, Floats]:
        """What a novel action promises beyond the log's habit is the model's guess, however large it is."""
        promises = q - np.average(q, axis=1, weights=usual, keepdims=True)
        q = q - novelty * promises.clip(0) - penalties.clip(0)
        return guide.correct(q) if guide else (q, q)

    values, scores = iteration.solve(optimal_values, correct)
    is_seen = tally.appearances > 0
    diagnostics = {
        "states_seen": int(is_seen.sum()),
        "states_inferred": int((~is_seen).sum()),
        "share_of_pairs_logged": float((tally.logged > 0)[tally.allowed & (is_seen & ~tally.terminal)[:, None]].mean()),
        "reward_model": "; ".join(rewards.terms) or "a constant",
        "reward_variance_explained": rewards.explained,
        **model.diagnostics,
        "pessimism_in_standard_errors": float(pessimism),
        **(guide.diagnostics(scores) if guide else {}),
    }
    return Plan(scores, values, optimal_values, diagnostics)


def _loops(tally: Tally, gamma: float) -> Floats:
    """How often (S, A) a wrong guess at an untried pair would be paid for again, where a known one is at hand.

    With no noise to break it, a step that turns out to lead nowhere is taken for ever. That counts as far as the log
    has habits, which are worth keeping; the pairs that a random log did try are no better than the others.
    """
    is_tried = tally.logged + tally.demonstrated > 0
    by_chance = float(np.mean(1 / tally.allowed.sum(axis=1).clip(2)))
    habit = max(_agreement(sparse.csr_array(tally.logged)) - by_chance, 0) / (1 - by_chance)
    recurrence = min(gamma, _LONGEST_LOOP) * _agreement(tally.moves)
    return (~is_tried & is_tried.any(axis=1, keepdims=True)) * habit * recurrence / (1 - recurrence)


def _agreement(counts: sparse.csr_array) -> float:
    """The mean chance that two different draws from one row of the `counts` are alike."""
    totals = counts.sum(axis=1)
    chances = ((counts * counts).sum(axis=1) - totals) / (totals * (totals - 1)).clip(1)
    return float(chances[totals > 1].mean()) if (totals > 1).any() else 0.0


def _follow_expert(tally: Tally, rng: np.random.Generator) -> Fit:
    """Without a log every action is worth the same to the model, and the expert's evidence alone decides."""
    ones = np.ones(tally.demonstrated.shape)
    guide = Guide.fit(tally, habits=ones, q=0 * ones, errors=ones, rng=rng)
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
    states, fallback = tally.states[alive], imitate(tally, alive, advantages.argmax(axis=1), rng)
    return GreedyPolicy(TableScores(StateIndex.of(states), advantages, fallback, states), draw_seed(rng))
