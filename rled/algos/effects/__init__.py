"""The R-learner of the actions' effects, which also takes in other learners and a teacher. docs/guided.md gives it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rled.algos.base import Algorithm, Fit, Need, Problem, given
from rled.algos.effects.members import FEWEST_ROWS, can_fit, effect_members, outcome_members
from rled.algos.effects.rloss import RLoss
from rled.algos.effects.stacking import Member, Prior, Stack
from rled.algos.effects.teaching import taught
from rled.arrays import Floats, greedy
from rled.data.folds import N_FOLDS
from rled.data.records import Transitions
from rled.data.sampling import sampled
from rled.nuisance.cross_fit import CrossFit
from rled.nuisance.expert import held_out_clone
from rled.nuisance.levers import fit_clone
from rled.nuisance.nuisances import Nuisances
from rled.nuisance.propensity import Propensity
from rled.ope.confounding import Confounding
from rled.ope.evaluator import Evaluator
from rled.ope.logged import Logged
from rled.ope.targets import Target
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import SummedScores
from rled.settings import Count
from rled.streams import draw_seed
from rled.trees.boosting import dataset, regress_by_folds

_MOST_CELLS = 12_000_000
_ROWS_FOR_HALVES = 80_000
_BASELINE: dict[str, Any] = {"num_leaves": 8, "learning_rate": 0.15, "min_data_in_leaf": 20}
_BEHAVIOUR_PRIOR = Prior(0.0, 0.1)  # in standard deviations of the outcome
_FACTOR_SCALE = 0.25
_LEARNER_SHARE = 2.0  # against 1 for the effects, which look only one improvement ahead


@dataclass(frozen=True)
class Effects(Algorithm):
    """Takes the action with the largest estimated effect. Over several decisions it improves `n_rounds` times."""

    n_rounds: Count = 2

    needs, uses = Need.TRANSITIONS, Need.DEMONSTRATIONS
    takes_amounts = takes_weights = takes_context = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        problem = affordable(problem, rng)
        evaluator = evaluator_for(problem, rng)
        clone = clone_of(problem, evaluator, rng)
        return self.improve(problem, evaluator, Confounding(evaluator).propensity, clone=clone)[0]

    def improve(
        self,
        problem: Problem,
        evaluator: Evaluator,
        usual: Propensity,
        learners: Sequence[Member] = (),
        clone: Member | None = None,
    ) -> tuple[Fit, Target]:
        """Its own effects, averaged with other `learners`' Q, and then taught by a teacher's `clone`.

        `usual` is the behaviour as the state alone shows it.
        """
        shown, log = problem.tables()
        behaviour = Member(
            "behaviour",
            usual.scorer,
            usual.scorer(log.states) if problem.schema.levers else usual.held_out,
            _BEHAVIOUR_PRIOR,
        )
        target = _greedy(np.mean([each.held_out for each in learners], axis=0), log) if learners else None
        n_rounds = 1 if evaluator.logged.is_one_decision or learners else self.n_rounds
        for _ in problem.progress(range(n_rounds), "estimating effects"):
            loss, unit = _loss(problem, evaluator, target)
            members = effect_members(loss, evaluator.relevant_columns) if can_fit(loss) else []
            if members and evaluator.logged.is_one_decision:
                members += outcome_members(loss, log.actions, log.rewards / unit, evaluator.relevant_columns)
            stack = Stack.of(loss, [behaviour, *members])
            learned = [
                stack.as_member("effects", unit, len(log)),
                *(_calibrated(each, loss, unit) for each in learners),
            ]
            shares = np.array([1.0] + [_LEARNER_SHARE] * len(learners))
            shares /= shares.sum()
            blend = Member(
                "log",
                SummedScores(tuple(each.scorer for each in learned), shares),
                np.tensordot(shares, [each.held_out for each in learned], axes=1),
            )
            diagnostics: dict[str, Any] = stack.diagnostics()
            if clone:
                blend, on_teacher = taught(blend, learned, clone, shown, loss, unit)
                diagnostics |= on_teacher
            target = _greedy(blend.held_out, log)
        assert target is not None
        return Fit(GreedyPolicy(blend.scorer, None), diagnostics, in_reward_units=True), target


def affordable(problem: Problem, rng: np.random.Generator) -> Problem:
    """With a sample of the log's episodes, if there are too many."""
    most_rows = _MOST_CELLS // (len(problem.schema.input_columns()) + 3 * problem.schema.n_actions)
    return replace(problem, transitions=sampled(given(problem.transitions), most_rows, rng))


def evaluator_for(problem: Problem, rng: np.random.Generator) -> Evaluator:
    """In a long log the mean of two halves' models is about as good as that of four folds', for a third of the work."""
    log = given(problem.transitions)
    n_folds = 2 if len(log) >= _ROWS_FOR_HALVES else N_FOLDS
    return Evaluator(problem.schema, log, problem.gamma, draw_seed(rng), n_folds)


def clone_of(problem: Problem, evaluator: Evaluator, rng: np.random.Generator) -> Member | None:
    shown, log = problem.tables()
    if not shown:
        return None
    learn = partial(fit_clone, problem.schema, log=log, rng=rng)
    clone = learn(shown)
    return Member("teacher", clone, held_out_clone(problem.schema, clone, learn, shown, log, evaluator.folds))


def _calibrated(learner: Member, loss: RLoss, unit: float) -> Member:
    """Times the factor that its held-out advantages bear out. That is about 1, and 0 if its iteration ran wild."""
    weighed = replace(learner, prior=Prior(1 / unit, _FACTOR_SCALE / unit))
    return Stack.of(loss, [weighed], with_constants=False).as_member(learner.name, unit, len(loss.outcomes))


def _greedy(scores: Floats, log: Transitions) -> Target:
    actions = greedy(scores, log.allowed)
    return Target(actions[:, None] == np.arange(scores.shape[1]))


def _loss(problem: Problem, evaluator: Evaluator, target: Target | None) -> tuple[RLoss, float]:
    """The R-loss of the actions' advantages under a policy or the behaviour, and the unit of its outcomes."""
    log, nuisances = given(problem.transitions), evaluator.nuisances
    contrasts = (log.actions[:, None] == np.arange(problem.schema.n_actions)) - nuisances.propensity.held_out
    outcomes = _outcomes(evaluator.logged, nuisances, evaluator.residuals(target)) * evaluator.logged.is_informative
    unit = float(outcomes.std()) or 1.0
    binned = dataset(problem.schema.inputs(log.states), np.zeros(len(log))) if problem.schema.columns else None
    loss = RLoss(problem.schema, log.states, outcomes / unit, contrasts, nuisances.weights, nuisances.folds, binned)
    return loss, unit


def _outcomes(logged: Logged, nuisances: Nuisances, residuals: Floats) -> Floats:
    """Bellman residuals, less what was known of them before the action. With one decision that is done already."""
    if logged.pays_only_at_the_end:  # an action may bear on the outcome other than through the next state
        residuals = logged.sums_to_go(residuals)
    if logged.is_one_decision or len(residuals) < FEWEST_ROWS or not nuisances.folds.any():
        return residuals - np.average(residuals, weights=nuisances.weights)
    inputs = nuisances.schema.inputs(nuisances.log.states)
    forests = regress_by_folds(inputs, residuals, nuisances.folds, nuisances.weights, **_BASELINE)
    return residuals - CrossFit(forests, nuisances.folds).held_out(
        lambda forest, rows: forest.predict(inputs[rows])[:, 0]
    )
