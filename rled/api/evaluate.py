"""`rled.evaluate`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from threadpoolctl import threadpool_limits

from rled.api.choices import check_share, check_whole, discount
from rled.api.decide import APPROXIMATE_LIMITS, Request
from rled.api.environment import evaluate_in_env
from rled.api.policy import Decider, FittedPolicy
from rled.api.targets import FromColumn, Targets, name_of, opened
from rled.api.training import speaker
from rled.data.records import Demonstrations, Transitions
from rled.decide.insight import Insight
from rled.errors import RledError
from rled.io.options import TableOptions
from rled.io.outputs import check_outputs
from rled.io.reading import Experience, open_tables, read_experience
from rled.io.sources.opening import Source
from rled.io.table import Table, listed, loose
from rled.io.translating import table_columns
from rled.ope.evaluation import FLATTERED, LEAKY, evaluation_of
from rled.ope.evaluator import Evaluator
from rled.ope.results import LEVEL, Evaluation
from rled.ope.targets import Target
from rled.reporting.page import Page
from rled.streams import stream

_MOST_EPISODES = 1_000_000
_NOTABLE_OVERLAP = 0.2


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
        judged = JudgedLog.read(log, policies, gamma, columns)
        tell(judged.experience.account.text())
        with threadpool_limits(1, "blas"):
            evaluator = Evaluator(judged.experience.schema, judged.experience.log, judged.gamma, seed)
            evaluation, target = judged.evaluate(evaluator, policies, level, request)
            page = replace(page, account=judged.experience.account, leaks=judged.experience.leaks)
            if report is not None:
                page = page.with_outlook(
                    evaluator, evaluation, target, judged.targets.scores(policies[0]) if decider else None
                )
            if report is not None and decider:
                schema, rows, rng = (
                    decider.about.schema,
                    judged.targets.as_seen_by(policies[0]),
                    stream(seed, "insight"),
                )
                page = replace(
                    page,
                    insight=Insight.of(decider.act, decider.scores, schema, Demonstrations.empty(schema), rows, rng),
                )
    for warning in evaluation.warnings:
        tell(f"warning: {warning}")
    if report is not None:
        replace(page, evaluation=evaluation).write(report)
    return evaluation


@dataclass(frozen=True, eq=False)
class JudgedLog:
    """A log, read with the columns and the flags that some policies need."""

    experience: Experience
    options: TableOptions
    gamma: float
    renamed: dict[str, str]

    @classmethod
    def read(cls, log: Source, policies: Sequence[Any], gamma: float | None, columns: dict[str, Any]) -> "JudgedLog":
        abouts = [Decider.of(policy).about for policy in policies if isinstance(policy, FittedPolicy)]
        given = TableOptions.of(columns).as_keywords()
        remembered = abouts[0].columns if abouts else {}
        needed = [name for about in abouts for name in table_columns(about.schema)]
        tables = open_tables(None, log, TableOptions.of(remembered | {"state": needed, "next_state": ()} | given))
        table = tables["log"]
        options = TableOptions.of(_present(remembered, table, "state" in given) | given)
        renamed = _renamed(table_columns(abouts[0].schema), options.state) if abouts and "state" in given else {}
        names = list({loose(name): name for name in (renamed.get(name, name) for name in needed)}.values())
        labelled = [
            renamed.get(column.name, column.name)
            for about in abouts
            for column in about.schema.columns
            if column.categories
        ]
        options = replace(
            options,
            categorical=(*options.categorical, *filter(table.find, labelled)),
            ignore=(
                *options.ignore,
                *(each.name for each in policies if isinstance(each, FromColumn) and table.find(each.name)),
            ),
        )
        # A function may read any column, so beside one the state is all that the log holds.
        experience = read_experience(tables, options, names, only_those=len(abouts) == len(policies))
        gamma = discount(abouts[0].gamma if abouts and gamma is None else gamma, options)
        if not (experience.log and experience.has_rewards):
            raise RledError(f"{table.source} gives no transition with a reward")
        if gamma == 1 and not experience.log.terminated.any():
            raise RledError(
                f"gamma=1 needs episodes that end, and none in {table.source} is marked as terminated; if they have a "
                "fixed length, give it with --horizon"
            )
        return cls(experience, options, gamma, renamed)

    @cached_property
    def targets(self) -> Targets:
        return self.targets_on(self.experience.log)

    def targets_on(self, rows: Transitions) -> Targets:
        return Targets(replace(self.experience, log=rows), self.options.exact_labels, self.renamed)

    def evaluate(
        self, evaluator: Evaluator, policies: Sequence[Any], level: float, request: Request | None
    ) -> tuple[Evaluation, Target]:
        experience, target = self.experience, self.targets.of(policies[0], request)
        warnings, reason = (
            [APPROXIMATE_LIMITS] * bool(request and not evaluator.logged.is_one_decision),
            LEAKY if experience.leaks else "",
        )
        for whose, policy in zip(("the policy", "the other policy"), policies, strict=False):
            if self.has_trained(policy):
                warnings.append(
                    f"many of these rows trained {whose}, which flatters it; evaluate on episodes that it has not seen"
                )
                reason = reason or FLATTERED * (policy is policies[0])
        result = evaluation_of(evaluator, target, level, self.targets.of(policies[1]) if policies[1:] else None, reason)
        result = replace(
            result, warnings=experience.leaks + experience.doubts + warnings + self.targets.warnings + result.warnings
        )
        return result.as_cost() if self.options.minimise else result, target

    def has_trained(self, policy: Any) -> bool:
        sketch = Decider.of(policy).about.training if isinstance(policy, FittedPolicy) else None
        return sketch is not None and sketch.share_in(self.targets.as_seen_by(policy)) > _NOTABLE_OVERLAP


def _renamed(own: Sequence[str], state: Sequence[str]) -> dict[str, str]:
    """Where --state does not hold a policy's own names, it gives the log's for them, in their order."""
    if set(map(loose, own)) <= set(map(loose, state)):
        return {}
    if len(state) != len(own):
        raise RledError(f"--state must name one column for each of the policy's: {listed(own, 20)}")
    return dict(zip(own, state, strict=True))


def _present(remembered: dict[str, Any], table: Table, has_own_state: bool) -> dict[str, Any]:
    """The remembered options without the columns that this table lacks; it may use the usual names instead."""
    present: dict[str, Any] = {}
    for option, value in remembered.items():
        if option in ("state", "next_state"):
            if not has_own_state and all(map(table.find, value)):
                present[option] = value
        elif option in ("stages", "states") or not isinstance(value, str | list):
            present[option] = value
        elif isinstance(value, list):
            present[option] = [name for name in value if table.find(name)]
        elif table.find(value) or table.find(value.partition("=")[0]):
            present[option] = value
    return present
