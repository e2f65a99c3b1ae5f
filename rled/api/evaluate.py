"""`rled.evaluate`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from rled.api.policy import opened
from rled.data.records import Demonstrations
from rled.decide.insight import Insight
from rled.errors import RledError
from rled.io.groups import read_groups
from rled.io.options import TableOptions, names_in
from rled.io.outputs import check_outputs
from rled.io.sources.opening import Source
from rled.ope.evaluation import evaluation_of
from rled.ope.further import Further
from rled.ope.groups import groups_of
from rled.ope.results import LEVEL, Evaluation
from rled.ope.targets import Target
from rled.parallel import on_cores
from rled.reporting.page import Page
from rled.serving.decider import Decider
from rled.serving.environment import evaluate_in_env
from rled.streams import stream
from rled.workflow.choices import check_share, check_whole, discount
from rled.workflow.every_row import on_every_row
from rled.workflow.judged_log import JudgedLog
from rled.workflow.spending import Spending, charges_in
from rled.workflow.targets import name_of
from rled.workflow.training import speaker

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
    by: str | Sequence[str] = (),
    env: str | None = None,
    episodes: int = 100,
    seed: int = 0,
    report: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    quiet: bool = False,
    **columns: Any,
) -> Evaluation:
    """Estimate a policy's expected discounted return from a `log`, or from `episodes` in a Gymnasium `env`.

    `policy` and `against` are each a fitted policy or its file, `always(label)`, `from_column(name)`, an object with
    a method `predict`, or a function from a frame of states to labels or to a frame of probabilities. The log's
    columns are found as in `fit`, whose keywords a fitted policy remembers. `limits`, `costs` and
    `budget` are those of `FittedPolicy.decide`, over all the log's rows. `by` names columns whose groups are also
    judged on their own, and `report` an HTML page.
    """
    if (log is None) == (env is None):
        raise RledError("give either a log (--log) or a Gymnasium environment (--env)")
    check_outputs([report], [policy, against, log])
    level = check_share("--level", level)
    policies = [opened(each) for each in ([policy] if against is None else [policy, against])]
    seed, tell = check_whole("seed", seed, 0), speaker(quiet)
    decider = policies[0] if isinstance(policies[0], Decider) else None
    page = Page(name_of(policies[0]), decider.about if decider else None)
    if env is not None:
        if decider is None or against is not None or limits or costs or by or budget is not None:
            raise RledError("--env takes one fitted policy; limits, groups and other policies are judged on a log")
        gamma = discount(decider.about.gamma if gamma is None else gamma, TableOptions())
        evaluation = evaluate_in_env(
            decider, env, check_whole("episodes", episodes, 2, _MOST_EPISODES), seed, gamma, level
        )
    else:
        read = partial(JudgedLog.read, policies=policies, gamma=gamma, seed=seed, columns=columns)

        def target_in(shard: JudgedLog) -> Target:
            return Spending.of(shard, policies[0], limits, costs, budget).target

        with on_cores(jobs):
            judged = read(log)
            tell(judged.experience.account.text())
            spending = Spending.of(judged, policies[0], limits, costs, budget)
            evaluation = _evaluate_on(judged, policies, spending, names_in(by), level)
            evaluation = on_every_row(evaluation, judged, policies, read, target_in)
            evaluation = evaluation.as_cost() if judged.options.minimise else evaluation
            if report is not None:
                page = _with_log(page, judged, policies[0], evaluation, spending)
    for warning in evaluation.warnings:
        tell(f"warning: {warning}")
    if report is not None:
        replace(page, evaluation=evaluation).write(report)
    return evaluation


def _evaluate_on(
    judged: JudgedLog, policies: Sequence[Any], spending: Spending, by: Sequence[str], level: float
) -> Evaluation:
    groups = read_groups(judged.experience, by) if by else None
    evaluator, target = judged.evaluator, spending.target
    against = judged.targets.of(policies[1]) if policies[1:] else None
    guardrails = policies[0].about.guardrails if isinstance(policies[0], Decider) else []
    further = Further.of(evaluator, judged.options.outcome, guardrails, target, against, level)
    spend, on_costs = spending.spend(judged, against, level)
    findings = judged.findings(policies) + judged.targets.findings + spending.findings + on_costs + further.findings
    result = replace(evaluation_of(evaluator, target, level, against, findings), spend=spend, **vars(further))
    if groups:
        by_group, p_value = groups_of(evaluator, *groups, target, against, level)
        if judged.has_trained(policies[0]):  # it may have learned nothing but these rows' noise
            by_group = [replace(each, gain=replace(each.gain, ci_low=min(each.gain.ci_low, 0))) for each in by_group]
        result = replace(result, by_group=by_group, groups_p_value=p_value)
    return result


def _with_log(page: Page, judged: JudgedLog, policy: Any, evaluation: Evaluation, spending: Spending) -> Page:
    leaks = [finding for finding in judged.findings([policy]) if finding.code == "leak"]
    page = replace(page, account=judged.experience.account, leaks=leaks, is_limited=spending.limited is not None)
    if not isinstance(policy, Decider):
        return page.with_outlook(judged.evaluator, evaluation, spending.target, None, None)
    decider, rows = policy, judged.targets.as_seen_by(policy)
    schema, rng = decider.about.schema, stream(judged.seed, "insight")
    if spending.limited:
        insight = Insight.under_limits(decider.scores, *spending.limited, schema, rows, rng)
    else:
        insight = Insight.of(decider.act, decider.scores, schema, Demonstrations.empty(schema), rows, rng)
    costs = charges_in(judged.experience, judged.experience.log) if spending.costs is None else spending.costs
    scores = judged.targets.scores(policy)
    return replace(page, insight=insight).with_outlook(judged.evaluator, evaluation, spending.target, scores, costs)
