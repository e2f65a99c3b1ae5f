"""Fitted Q-iteration on boosted trees, with the margin of Piot, Geist and Pietquin (2014) on the demonstrations.

    J = Σ_log (Q(s, a) − y)²/2 + λ·σ·Σ_demos [max_b (Q(s, b) + l·σ·1(b ≠ a)) − Q(s, a)],    y = r + γ·max Q(s′, ·).

Each backup fixes y and adds a few trees on the gradient of J. σ is the spread of y − Q, so λ and l have no unit.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from rled.algos.base import Algorithm, Fit, Need, Problem, given
from rled.arrays import Floats, among_allowed
from rled.data.sampling import sampled
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import BoostedScores, ConstantScores, SummedScores
from rled.settings import Count, NonNegative, Positive
from rled.study.confounding import Confounding, may_be_confounded
from rled.trees.boosting import booster_on, dataset, forest_of

_MOST_CELLS = 400_000


@dataclass(frozen=True)
class BoostedQ(Algorithm):
    """λ is `expert_weight` and l is `margin`. An action that neither table takes is never preferred."""

    n_backups: Count = 30
    trees_a_backup: Count = 5
    n_leaves: Annotated[int, Meta(ge=2, le=4096)] = 24
    learning_rate: Positive = 0.2
    min_leaf: Count = 10
    expert_weight: NonNegative = 1.0
    margin: NonNegative = 0.5

    needs, uses = Need.TRANSITIONS, Need.DEMONSTRATIONS
    takes_weights = takes_context = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        problem, study = problem.studied(rng, _MOST_CELLS // problem.schema.n_actions)
        log = given(problem.transitions)
        if may_be_confounded(study):
            log = Confounding.of(study, problem.schema, log).weighted_log
        return self.iterate(replace(problem, transitions=log), rng)

    def iterate(self, problem: Problem, rng: np.random.Generator) -> Fit:
        """On a log whose weights leave its actions depending on the state alone."""
        schema, n_actions = problem.schema, problem.schema.n_actions
        demonstrations, log = problem.tables()
        demonstrations, log = (
            sampled(demonstrations, _MOST_CELLS // n_actions, rng),
            sampled(log, _MOST_CELLS // n_actions, rng),
        )
        is_tried = np.isin(np.arange(n_actions), np.append(log.actions, demonstrations.actions))
        shown_inputs, next_states = schema.inputs(demonstrations.states), log.next_states[~log.terminated]
        # An action's number lets neighbours share a split, and its indicator sets it apart from all others in one.
        codes = np.column_stack([np.arange(n_actions), np.eye(n_actions)]).astype(float)
        cells = np.hstack([shown_inputs.repeat(n_actions, axis=0), np.tile(codes, (len(demonstrations), 1))])
        inputs = np.vstack([np.hstack([schema.inputs(log.states), codes[log.actions]]), cells])
        booster = booster_on(
            dataset(inputs, np.zeros(len(inputs))),
            num_leaves=self.n_leaves,
            learning_rate=self.learning_rate,
            min_data_in_leaf=self.min_leaf,
            lambda_l2=5.0,
        )

        unit = float(log.rewards.std() or np.abs(log.rewards).max() or 1)
        masses = np.ones(len(log)) if log.weights is None else log.weights / log.weights.mean()
        closed = np.broadcast_to(~is_tried, (len(next_states), n_actions))
        if log.next_allowed is not None:
            offered = log.next_allowed[~log.terminated] & is_tried
            closed = np.where(offered.any(axis=1, keepdims=True), ~offered, closed)
        others = among_allowed(1.0 * (np.arange(n_actions) != demonstrations.actions[:, None]), demonstrations.allowed)
        next_q, targets, spread, level = np.zeros(closed.shape), log.rewards / unit, 1.0, 0.0

        def gradients(q: Floats, _: object) -> tuple[Floats, Floats]:
            nonlocal spread, level
            errors = q[: len(log)] + level - targets
            level -= (shift := float(masses @ errors) / len(log))  # the common level needs no tree
            spread = float(errors.std()) or spread
            rivals = (q[len(log) :].reshape(-1, n_actions) + self.margin * spread * others).argmax(axis=1)
            pushes = (
                self.expert_weight * (np.eye(n_actions)[rivals] - np.eye(n_actions)[demonstrations.actions]).ravel()
            )
            return np.append(masses * (errors - shift), spread * pushes), np.append(masses, np.abs(pushes))

        for _ in problem.progress(range(self.n_backups), "fitted Q-iteration"):
            first = booster.current_iteration()
            for _ in range(self.trees_a_backup):
                booster.update(fobj=gradients)
            if booster.current_iteration() > first:
                next_q += BoostedScores(schema, forest_of(booster, start=first), codes)(next_states)
            targets = log.rewards / unit
            targets[~log.terminated] += problem.gamma * (level + among_allowed(next_q, ~closed).max(axis=1))
        floors = ConstantScores(level - ~is_tried * (1 + 2 * np.ptp(targets)))
        scorer = SummedScores((BoostedScores(schema, forest_of(booster), codes), floors), np.full(2, unit))
        return Fit(GreedyPolicy(scorer, None), {"log_rows_used": len(log)}, in_reward_units=True)
