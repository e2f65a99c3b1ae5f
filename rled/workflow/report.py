"""The report on a policy that was just fitted, for which no fresh log exists."""

from dataclasses import replace

import msgspec

from rled.data.terms import Promise
from rled.decide.insight import Insight
from rled.ope.evaluation import evaluation_of
from rled.ope.evaluator import Evaluator
from rled.ope.further import Further
from rled.ope.results import LEVEL, Evaluation
from rled.ope.targets import Target
from rled.parallel import on_cores
from rled.reporting.page import Page
from rled.serving.decider import Decider
from rled.streams import stream
from rled.workflow.choices import Learner
from rled.workflow.holdout import ONE_EPISODE, Holdout
from rled.workflow.spending import charges_in
from rled.workflow.training import Training

_FEWEST_ROWS = 200
_PROMISE_FOLDS = 2  # together they cost about one more fit


def page_for(policy: Decider, learner: Learner, training: Training, latest: float | None) -> Page:
    decider, experience = policy, training.experience
    with on_cores():
        insight = insight_into(decider, training)
        page = Page(learner.name, decider.about, experience.account, insight=insight, leaks=training.leaks)
        return _with_estimates(page, decider, learner, training, latest)


def with_promise(policy: Decider, learner: Learner, training: Training) -> Decider:
    """Cross-fits a learner that has made no promise of its own, if the log allows."""
    experience = training.experience
    if policy.about.promise or not experience.has_rewards or len(experience.log) < _FEWEST_ROWS:
        return policy
    if not experience.log.unit_numbers().any() or not (holdout := Holdout.of(training, None, _PROMISE_FOLDS)).log:
        return policy
    with on_cores():
        target, _ = holdout.target(lambda part: training.learn(learner, part).policy)
        return revised(policy, holdout.evaluator.promise(target))


def revised(policy: Decider, promise: Promise) -> Decider:
    return Decider(policy.policy, msgspec.structs.replace(policy.about, promise=promise))


def promise_of(evaluation: Evaluation | None) -> Promise | None:
    """What the report showed."""
    if evaluation is None or evaluation.behaviour is None:
        return None
    value, today = (each.negated() if evaluation.is_cost else each for each in (evaluation, evaluation.behaviour))
    return Promise(value.estimate, value.ci_low, value.ci_high, today.estimate)


def insight_into(decider: Decider, training: Training) -> Insight:
    shown, log = map(decider.among_its_columns, (training.experience.demonstrations, training.experience.log))
    return Insight.of(decider.act, decider.scores, decider.about.schema, shown, log, stream(training.seed, "insight"))


def _with_estimates(page: Page, decider: Decider, learner: Learner, training: Training, latest: float | None) -> Page:
    experience, problem, caveat = training.experience, training.problem, ""
    if not (experience.log and experience.has_rewards):
        return replace(page, caveat="There is no estimate of the policy's value: that takes a log with rewards.")
    if decider.about.training is None and latest is None:
        evaluator = Evaluator(problem.schema, experience.log, problem.gamma, training.seed)
        rows = decider.among_its_columns(experience.log)
        target = Target.of(decider.act, rows, problem.schema.n_actions)
        scores = decider.scores(rows.states)
    elif not (experience.log.unit_numbers() if latest is None else experience.log.groups()).any():
        return replace(page, caveat=f"There is no estimate of the policy's value: {ONE_EPISODE}.")
    else:
        holdout = Holdout.of(training, latest)
        target, scores = holdout.target(lambda part: training.learn(learner, part).policy)
        evaluator = holdout.evaluator
        caveat = (
            f"The rows that train a policy flatter it, so {holdout.description}. The policy itself learned from all of "
            "them, and is usually no worse."
        )
    further = Further.of(evaluator, training.options.outcome, training.guardrails, target, None, LEVEL)
    result = replace(
        evaluation_of(evaluator, target, LEVEL, known=training.findings + further.findings), **vars(further)
    )
    page = replace(page, evaluation=result.as_cost() if training.options.minimise else result, caveat=caveat)
    return page.with_outlook(evaluator, result, target, scores, charges_in(experience, evaluator.log))
