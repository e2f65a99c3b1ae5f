"""The report on a policy that was just fitted, for which no fresh log exists."""

from dataclasses import replace

from threadpoolctl import threadpool_limits

from rled.api.choices import Learner
from rled.api.holdout import ONE_EPISODE, Holdout
from rled.api.policy import Decider, FittedPolicy
from rled.api.training import Training
from rled.decide.insight import Insight
from rled.ope.evaluation import evaluation_of
from rled.ope.evaluator import Evaluator
from rled.ope.results import LEVEL
from rled.ope.targets import Target
from rled.reporting.page import Page
from rled.streams import stream


def page_for(policy: FittedPolicy, learner: Learner, training: Training, latest: float | None) -> Page:
    decider, experience = Decider.of(policy), training.experience
    with threadpool_limits(1, "blas"):
        insight = insight_into(decider, training)
        page = Page(learner.name, decider.about, experience.account, insight=insight, leaks=training.leaks)
        return _with_estimates(page, decider, learner, training, latest)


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
    result = evaluation_of(evaluator, target, LEVEL, known=training.findings)
    page = replace(page, evaluation=result.as_cost() if training.options.minimise else result, caveat=caveat)
    return page.with_outlook(evaluator, result, target, scores)
