"""A policy's evaluation on a log that did not train it, and its report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from rled.data.records import Demonstrations
from rled.decide.insight import Insight
from rled.io.groups import read_groups
from rled.io.table import Table
from rled.ope.evaluation import evaluation_of
from rled.ope.further import Further
from rled.ope.results import Evaluation
from rled.ope.subgroups import subgroups_of
from rled.reporting.page import Page
from rled.serving.decider import Decider
from rled.streams import stream
from rled.workflow.every_row import from_every_row
from rled.workflow.judged_log import JudgedLog
from rled.workflow.spending import Spending, charges_in
from rled.workflow.targets import name_of


@dataclass(frozen=True, eq=False)
class Evaluating:
    """The first of the `policies` against the second, if there is one, and else against the log's behaviour.

    `read` makes a judged log of a long table's other shards, and `spending_in` applies the limits to any of them.
    """

    judged: JudgedLog
    policies: Sequence[Any]
    read: Callable[[Table], JudgedLog]
    spending_in: Callable[[JudgedLog], Spending]

    @cached_property
    def spending(self) -> Spending:
        return self.spending_in(self.judged)

    def evaluation(self, by: Sequence[str], level: float) -> Evaluation:
        judged, policies, target = self.judged, self.policies, self.spending.target
        groups = read_groups(judged.experience, by) if by else None
        against = judged.targets.of(policies[1]) if policies[1:] else None
        guardrails = policies[0].about.guardrails if isinstance(policies[0], Decider) else []
        spend, on_costs = self.spending.spend(judged, against, level)
        return evaluation_of(
            judged.study,
            target,
            level,
            against,
            known=judged.findings(policies) + judged.targets.findings + self.spending.findings + on_costs,
            further=Further.of(judged.study, judged.spec.outcome, guardrails, target, against, level),
            spend=spend,
            subgroups=subgroups_of(judged.study, *groups, target, against, level) if groups else None,
            is_cost=judged.spec.minimise,
            meaning=judged.spec.meaning,
            whole_log=partial(
                from_every_row, judged, policies, self.read, lambda shard: self.spending_in(shard).target, level
            ),
        )

    def page(self, evaluation: Evaluation) -> Page:
        judged, policy, spending = self.judged, self.policies[0], self.spending
        page = Page(
            name_of(policy),
            account=judged.experience.account,
            evaluation=evaluation,
            is_limited=spending.limited is not None,
        )
        if not isinstance(policy, Decider):
            return page.with_outlook(judged.study, spending.target, None, None)
        schema, rows, rng = policy.about.schema, judged.targets.as_seen_by(policy), stream(judged.seed, "insight")
        if spending.limited:
            insight = Insight.under_limits(policy.scores, *spending.limited, schema, rows, rng)
        else:
            insight = Insight.of(policy.act, policy.scores, schema, Demonstrations.empty(schema), rows, rng)
        costs = charges_in(judged.experience, judged.experience.log) if spending.costs is None else spending.costs
        page = replace(page, about=policy.about, insight=insight)
        return page.with_outlook(judged.study, spending.target, judged.targets.scores(policy), costs)
