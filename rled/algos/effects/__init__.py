"""The R-learner of the actions' effects. docs/guided.md gives the method."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rled.algos.base import Algorithm, Fit, Need, Problem, given
from rled.algos.effects.rloss import RLoss, boosted_effects, ridge_effects
from rled.algos.effects.stacking import Member, stack
from rled.arrays import Floats, Ints
from rled.data.sampling import sampled
from rled.features.ramps import Ramps
from rled.nuisance.cross_fit import CrossFit
from rled.nuisance.expert import held_out_clone, model_expert
from rled.nuisance.nuisances import Nuisances
from rled.nuisance.propensity import Propensity
from rled.ope.confounding import Confounding
from rled.ope.evaluator import Evaluator
from rled.ope.logged import Logged
from rled.ope.targets import Target
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import ConstantScores, SummedScores, mean_of
from rled.settings import Count
from rled.streams import draw_seed
from rled.trees.boosting import regress_by_folds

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
    takes_weights = takes_context = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        problem = affordable(problem, rng)
        evaluator = evaluator_for(problem, rng)
        return self.improve(problem, evaluator, Confounding(evaluator).propensity, rng)[0]

    def improve(
        self, problem: Problem, evaluator: Evaluator, usual: Propensity, rng: np.random.Generator
    ) -> tuple[Fit, Target]:
        """The fit, and its cross-fitted choices in the log. `usual` is the behaviour as the state alone shows it."""
        schema, (shown, log), nuisances = problem.schema, problem.tables(), evaluator.nuisances
        contrasts = (log.actions[:, None] == np.arange(schema.n_actions)) - nuisances.propensity.held_out
        advisers = [Member("habit", usual.scorer, usual.held_out, _HABIT_PRIOR)]
        if shown:
            clone = model_expert(schema, shown, log, rng).clone
            held_out = held_out_clone(clone, schema, shown, log, nuisances.folds, rng)
            advisers.append(Member("expert", clone, held_out, _EXPERT_PRIOR, is_expert=True))
        target = None
        n_rounds = 1 if evaluator.logged.is_one_decision else self.n_rounds
        for _ in problem.progress(range(n_rounds), "estimating effects"):
            outcomes = _outcomes(evaluator.logged, nuisances, evaluator.residuals(target))
            unit = float(outcomes.std()) or 1.0
            loss = RLoss(schema, log.states, outcomes / unit, contrasts, nuisances.weights, nuisances.folds)
            members = advisers + _fitted_members(loss, evaluator.relevant_columns)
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
    return Evaluator(problem.schema, given(problem.transitions), problem.gamma, draw_seed(rng))


def _outcomes(logged: Logged, nuisances: Nuisances, residuals: Floats) -> Floats:
    """Bellman residuals, less what was known of them before the action. With one decision that is done already."""
    if logged.pays_only_at_the_end:  # an action may bear on the outcome other than through the next state
        residuals = logged.sums_to_go(residuals)
    if logged.is_one_decision or len(residuals) < _FEWEST_ROWS or not nuisances.folds.any():
        return residuals - np.average(residuals, weights=nuisances.weights)
    inputs = nuisances.schema.inputs(nuisances.log.states)
    forests = regress_by_folds(inputs, residuals, nuisances.folds, nuisances.weights, **_BASELINE)
    return residuals - CrossFit(forests, nuisances.folds).held_out(
        lambda forest, rows: forest.predict(inputs[rows])[:, 0]
    )


def _fitted_members(loss: RLoss, relevant: Ints) -> list[Member]:
    """Models of how the effects vary with the state, each fitted to what the constant effects leave."""
    if len(loss.states) < _FEWEST_ROWS or not loss.folds.any() or not np.ptp(loss.states, axis=0).any():
        return []
    loss = replace(loss, outcomes=loss.outcomes - loss.contrasts @ stack(loss, [])[1])
    ramps = Ramps.of(loss.schema, loss.states)
    columns = np.array(loss.schema.input_columns())[ramps.inputs]
    ranks = {column: rank for rank, column in enumerate(relevant.tolist())}
    order = sorted(range(len(columns)), key=lambda ramp: ranks.get(columns[ramp], len(ranks)))
    lines = 1.0 * (ramps.inputs[:, None] == list(dict.fromkeys(ramps.inputs[order].tolist())))
    lines /= np.sqrt(lines.sum(axis=0))
    by_fold = {"linear": ridge_effects(loss, ramps, lines)}
    if (is_relevant := np.isin(columns, relevant)).any():
        by_fold["additive"] = ridge_effects(loss, ramps, np.eye(len(columns))[:, order[: is_relevant.sum()]])
    by_fold |= {name: boosted_effects(loss, **parameters) for name, parameters in _TREES.items()}
    members = []
    for name, scorers in by_fold.items():
        if scorers:
            held_out = CrossFit(scorers, loss.folds).held_out(lambda scorer, rows: scorer(loss.states[rows]))
            members.append(Member(name, mean_of(scorers), held_out))
    return members
