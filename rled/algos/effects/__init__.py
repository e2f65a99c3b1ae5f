"""The doubly robust effect learner. docs/guided.md gives the method."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rled.algos.base import Algorithm, Fit, Need, Problem, given
from rled.algos.effects.rloss import RLoss, boosted_effects, ridge_effects
from rled.algos.effects.stacking import Member, stack
from rled.arrays import Floats, Ints
from rled.data.folds import episode_folds, sampled
from rled.features.ramps import Ramps
from rled.nuisance.expert import model_expert
from rled.ope.evaluator import Evaluator
from rled.ope.logged import Logged
from rled.ope.targets import Target
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import ConstantScores, Scorer, SummedScores, mean_of
from rled.settings import Count
from rled.streams import draw_seed
from rled.trees.boosting import regress_by_folds

N_FOLDS = 4
_FEWEST_ROWS = 60
_MOST_CELLS = 12_000_000
_BASELINE: dict[str, Any] = {"num_leaves": 8, "learning_rate": 0.15, "min_data_in_leaf": 20}
_TREES: dict[str, dict[str, Any]] = {
    "stumps": {"num_leaves": 2, "learning_rate": 0.3, "min_data_in_leaf": 20},
    "trees": {"num_leaves": 6, "learning_rate": 0.2, "min_data_in_leaf": 10},
}
_EXPERT_PRIOR, _HABIT_PRIOR = 0.5, 0.1  # in standard deviations of the outcome


@dataclass(frozen=True)
class Effects(Algorithm):
    """Takes the action with the largest estimated effect. Over several decisions it improves `n_rounds` times."""

    n_rounds: Count = 2

    needs, uses = Need.TRANSITIONS, Need.DEMONSTRATIONS
    takes_weights = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        problem = affordable(problem, rng)
        return self.improve(problem, evaluator_for(problem, rng), rng)[0]

    def improve(self, problem: Problem, evaluator: Evaluator, rng: np.random.Generator) -> tuple[Fit, Target]:
        """The fit, and its cross-fitted choices in the log."""
        clone = model_expert(problem.schema, *problem.tables(), rng).clone if problem.demonstrations else None
        logged, log, schema = evaluator.logged, given(problem.transitions), problem.schema
        contrasts = (log.actions[:, None] == np.arange(schema.n_actions)) - logged.behaviour
        advisers = [Member("habit", logged.behaviour_model.scorer(schema), logged.behaviour, _HABIT_PRIOR)]
        advisers += [Member("expert", clone, clone(log.states), _EXPERT_PRIOR, is_expert=True)] if clone else []
        relevant, target = evaluator.relevant_columns, None
        for _ in problem.progress(range(1 if logged.is_one_decision else self.n_rounds), "estimating effects"):
            outcomes = _outcomes(logged, evaluator.residuals(target))
            unit = float(outcomes.std()) or 1.0
            loss = RLoss(
                schema, log.states, outcomes / unit, contrasts, logged.weights / logged.weights.mean(), logged.folds
            )
            members = advisers + _fitted_members(loss, relevant)
            weights, constants = stack(loss, members)
            scores = constants + sum(weight * member.held_out for weight, member in zip(weights, members, strict=True))
            actions = np.where(True if log.allowed is None else log.allowed, scores, -np.inf).argmax(axis=1)
            target = Target(actions[:, None] == np.arange(schema.n_actions))
        assert target is not None
        used = [(weight, member) for weight, member in zip(weights.tolist(), members, strict=True) if weight > 0]
        parts = (ConstantScores(constants), *(member.scorer for _, member in used))
        scorer = SummedScores(parts, unit * np.array([1, *(weight for weight, _ in used)]))
        diagnostics = {f"weight_of_{member.name}": weight for weight, member in used}
        return Fit(GreedyPolicy(scorer, None), diagnostics, in_reward_units=True), target


def affordable(problem: Problem, rng: np.random.Generator) -> Problem:
    """With a sample of the log's episodes, if there are too many."""
    most_rows = _MOST_CELLS // (len(problem.schema.input_columns()) + 3 * problem.schema.n_actions)
    return replace(problem, transitions=sampled(given(problem.transitions), most_rows, rng))


def evaluator_for(problem: Problem, rng: np.random.Generator) -> Evaluator:
    log = given(problem.transitions)
    return Evaluator(problem.schema, log, problem.gamma, draw_seed(rng), episode_folds(log, N_FOLDS, rng))


def _outcomes(logged: Logged, residuals: Floats) -> Floats:
    """Bellman residuals, less what was known of them before the action: the state, and the episode's luck so far."""
    if logged.pays_only_at_the_end:  # an action may bear on the outcome other than through the next state
        totals = np.cumsum((logged.gamma**logged.times * residuals)[::-1])[::-1]
        after = np.append(totals, 0)[logged.lasts[logged.episodes] + 1]
        residuals = (totals - after) / (logged.gamma**logged.times).clip(1e-6)
    if len(residuals) < _FEWEST_ROWS or not logged.folds.any():
        return residuals - np.average(residuals, weights=logged.weights)
    inputs = logged.schema.inputs(logged.log.states)
    if not (logged.is_one_decision or logged.pays_only_at_the_end):
        before = np.cumsum(residuals) - residuals
        inputs = np.column_stack([inputs, (before - before[logged.starts[logged.episodes]]) / (logged.times + 2)])
    outcomes = residuals.copy()
    for fold, forest in enumerate(
        regress_by_folds(inputs, residuals, logged.folds, logged.weights / logged.weights.mean(), **_BASELINE)
    ):
        outcomes[logged.folds == fold] -= forest.predict(inputs[logged.folds == fold])[:, 0]
    return outcomes


def _fitted_members(loss: RLoss, relevant: Ints) -> list[Member]:
    """Models of how the effects vary with the state, each fitted to what the constant effects leave."""
    if len(loss.states) < _FEWEST_ROWS or not loss.folds.any() or not np.ptp(loss.states, axis=0).any():
        return []
    loss = replace(loss, outcomes=loss.outcomes - loss.contrasts @ stack(loss, [])[1])
    ramps = Ramps.of(loss.schema, loss.states[:: 1 + len(loss.states) // 20_000])
    columns = np.array(loss.schema.input_columns())[ramps.inputs]
    ranks = {column: rank for rank, column in enumerate(relevant.tolist())}
    order = sorted(range(len(columns)), key=lambda ramp: ranks.get(columns[ramp], len(ranks)))
    lines = 1.0 * (ramps.inputs[:, None] == list(dict.fromkeys(ramps.inputs[order].tolist())))
    lines /= np.sqrt(lines.sum(axis=0))
    by_fold = {"linear": ridge_effects(loss, ramps, lines)}
    if (is_relevant := np.isin(columns, relevant)).any():
        by_fold["additive"] = ridge_effects(loss, ramps, np.eye(len(columns))[:, order[: is_relevant.sum()]])
    by_fold |= {name: boosted_effects(loss, **parameters) for name, parameters in _TREES.items()}
    return [Member(name, mean_of(scorers), _held_out(loss, scorers)) for name, scorers in by_fold.items() if scorers]


def _held_out(loss: RLoss, scorers: list[Scorer]) -> Floats:
    scores = np.empty(loss.contrasts.shape)
    for fold, scorer in enumerate(scorers):
        scores[loss.folds == fold] = scorer(loss.states[loss.folds == fold])
    return scores
