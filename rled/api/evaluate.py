"""`rled.evaluate`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from rled.api.choices import check_share, check_whole, discount
from rled.api.decide import APPROXIMATE_LIMITS, Request
from rled.api.environment import evaluate_in_env
from rled.api.judged_log import JudgedLog
from rled.api.policy import Decider, FittedPolicy
from rled.api.targets import name_of, opened
from rled.api.training import speaker
from rled.data.findings import Finding, Severity
from rled.data.records import Demonstrations
from rled.decide.insight import Insight
from rled.errors import RledError
from rled.io.options import TableOptions
from rled.io.outputs import check_outputs
from rled.io.sources.opening import Source
from rled.ope.evaluation import evaluation_of
from rled.ope.results import LEVEL, Evaluation
from rled.ope.targets import Target
from rled.reporting.page import Page
from rled.streams import stream

_MOST_EPISODES = 1_000_000


def evaluate(
    policy: Any,
    log: Source = None,
    *,
    against: Any = None,
    level: float = LEVEL,
    gamma: float | None = None,
    limits: Mapping[Any, Any] | None = None,
    costs: Mapping[Any, Any] | None = None,
    budget: float | None = None,
    env: str | None = None,
    episodes: int = 100,
    seed: int = 0,
    report: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **columns: Any,
) -> Evaluation:
    """Estimate a policy's expected discounted return from a `log`, or from `episodes` in a Gymnasium `env`.

    `policy` and `against` are each a fitted policy or its file, `always(label)`, `from_column(name)`, an object with
    a method `predict`, or a function from a frame of states to labels or to a frame of probabilities. The log's
    columns are found as in `fit`, whose keywords a fitted policy remembers. `limits`, `costs` and
    `budget` are those of `FittedPolicy.decide`, over all the log's rows. `report` names an HTML page.
    """
    if (log is None) == (env is None):
        raise RledError("give either a log (--log) or a Gymnasium environment (--env)")
    check_outputs([report], [policy, against, log])
    level = check_share("--level", level)
    request = Request(limits=limits, costs=costs, budget=budget) if limits or costs or budget is not None else None
    policies = [opened(each) for each in ([policy] if against is None else [policy, against])]
    seed, tell = check_whole("seed", seed, 0), speaker(quiet)
    decider = Decider.of(policies[0]) if isinstance(policies[0], FittedPolicy) else None
    page = Page(name_of(policies[0]), decider.about if decider else None)
    if env is not None:
        if decider is None or against is not None or request:
            raise RledError("--env takes one fitted policy; limits and other policies are judged on a log")
        gamma = discount(decider.about.gamma if gamma is None else gamma, TableOptions())
        evaluation = evaluate_in_env(
            decider, env, check_whole("episodes", episodes, 2, _MOST_EPISODES), seed, gamma, level
        )
    else:
        judged = JudgedLog.read(log, policies, gamma, seed, columns)
        tell(judged.experience.account.text())
        with threadpool_limits(1, "blas"):
            evaluation, target = _evaluate_on(judged, policies, level, request)
            if report is not None:
                page = _with_log(page, judged, policies[0], evaluation, target)
    for warning in evaluation.warnings:
        tell(f"warning: {warning}")
    if report is not None:
        replace(page, evaluation=evaluation).write(report)
    return evaluation


def _evaluate_on(
    judged: JudgedLog, policies: Sequence[Any], level: float, request: Request | None
) -> tuple[Evaluation, Target]:
    target = judged.targets.of(policies[0], request)
    against = judged.targets.of(policies[1]) if policies[1:] else None
    findings = judged.findings(policies) + judged.targets.findings
    if request and not judged.evaluator.logged.is_one_decision:
        findings.append(Finding("approximate_limits", Severity.WARNS, "the policy", APPROXIMATE_LIMITS))
    result = evaluation_of(judged.evaluator, target, level, against, findings)
    return result.as_cost() if judged.options.minimise else result, target


def _with_log(page: Page, judged: JudgedLog, policy: Any, evaluation: Evaluation, target: Target) -> Page:
    leaks = [finding for finding in judged.findings([policy]) if finding.code == "leak"]
    page = replace(page, account=judged.experience.account, leaks=leaks)
    if not isinstance(policy, FittedPolicy):
        return page.with_outlook(judged.evaluator, evaluation, target, None)
    decider, rows = Decider.of(policy), judged.targets.as_seen_by(policy)
    schema, rng = decider.about.schema, stream(judged.seed, "insight")
    page = replace(
        page, insight=Insight.of(decider.act, decider.scores, schema, Demonstrations.empty(schema), rows, rng)
    )
    return page.with_outlook(judged.evaluator, evaluation, target, judged.targets.scores(policy))
