"""The report on a policy that was just fitted, for which no fresh log exists."""

from dataclasses import replace

from threadpoolctl import threadpool_limits

from rled.api.choices import Learner
from rled.api.policy import Decider, FittedPolicy
from rled.api.training import Training
from rled.evaluation.estimates import Judge
from rled.evaluation.results import Evaluation
from rled.explain.insight import Insight
from rled.reporting.page import Page
from rled.streams import stream

_BY_TWIN = (
    "The log trained this policy, and would flatter it. These estimates are for a twin: the same learner, fitted "
    "on half of the log's episodes and judged on the others. With twice the data, the policy itself is usually "
    "no worse."
)


def page_for(policy: FittedPolicy, learner: Learner, training: Training) -> Page:
    decider, experience = Decider.of(policy), training.experience
    evaluation, caveat = _evaluate(decider, learner, training)
    rng = stream(training.seed, "insight")
    insight = Insight.of(decider.act, experience.schema, experience.demonstrations, experience.log, rng)
    return Page(decider.about, experience.account, evaluation, caveat, insight)


def _evaluate(decider: Decider, learner: Learner, training: Training) -> tuple[Evaluation | None, str]:
    log, problem, caveat = training.experience.log, training.problem, ""
    if not (log and training.experience.has_rewards):
        return None, "There is no estimate of the policy's value: that takes a log with rewards."
    if decider.about.training is not None:
        if not log.groups().any():
            return None, "There is no estimate of the policy's value: the log is one episode, so none can be held out."
        half, log = training.split()
        decider, caveat = Decider.of(half.fit(learner)), _BY_TWIN
    with threadpool_limits(1, "blas"):
        result = Judge(log, problem.schema, problem.gamma, training.seed, problem.progress).evaluate(decider.act)
    return replace(result, warnings=training.experience.doubts + result.warnings), caveat
