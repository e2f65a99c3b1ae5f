"""`rled.evaluate`."""

import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from threadpoolctl import threadpool_limits

from rled.api.choices import check_whole, discount
from rled.api.driving import evaluate_in_env
from rled.api.policy import Decider, FittedPolicy
from rled.api.rules import FromColumn, Targets, name_of, opened
from rled.api.training import speaker
from rled.errors import RledError
from rled.explain.insight import Insight
from rled.io.options import TableOptions
from rled.io.reading import Experience, open_tables, read_experience
from rled.io.sources.opening import Source
from rled.io.table import Table, listed, loose
from rled.io.translating import table_columns
from rled.ope.evaluation import FLATTERED, LEAKY, evaluation_of
from rled.ope.evaluator import Evaluator
from rled.ope.results import LEVEL, Evaluation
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
    columns are found as in `fit`, whose keywords a fitted policy remembers. `report` names an HTML page.
    """
    if (log is None) == (env is None):
        raise RledError("give either a log (--log) or a Gymnasium environment (--env)")
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise RledError(f"--level must be above 0 and below 1, such as 0.95, and not {level!r}")
    policies = [opened(each) for each in ([policy] if against is None else [policy, against])]
    seed, tell = check_whole("seed", seed, 0), speaker(quiet)
    decider = Decider.of(policies[0]) if isinstance(policies[0], FittedPolicy) else None
    page = Page(name_of(policies[0]), decider and decider.about)
    if env is not None:
        if decider is None or against is not None:
            raise RledError("--env takes one fitted policy; other policies are judged on a log")
        gamma = discount(decider.about.gamma if gamma is None else gamma, TableOptions())
        evaluation = evaluate_in_env(
            decider, env, check_whole("episodes", episodes, 2, _MOST_EPISODES), seed, gamma, level
        )
    else:
        judged = JudgedLog.read(log, policies, gamma, columns)
        tell(judged.experience.account.text())
        with threadpool_limits(1, "blas"):
            evaluation = judged.evaluate(policies, level, seed)
        page = replace(page, account=judged.experience.account, leaks=judged.experience.leaks)
        if report is not None and decider:
            page = replace(page, insight=judged.insight(policies[0], seed))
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
    targets: Targets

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
        return cls(experience, options, gamma, Targets(experience, options.exact_labels, renamed))

    def evaluate(self, policies: Sequence[Any], level: float, seed: int) -> Evaluation:
        experience, targets = self.experience, [self.targets.of(policy) for policy in policies]
        warnings, reason = [], LEAKY if experience.leaks else ""
        for whose, policy in zip(("the policy", "the other policy"), policies, strict=False):
            if (overlap := self.overlap(policy)) > _NOTABLE_OVERLAP:
                warnings.append(
                    f"about {overlap:.0%} of these rows trained {whose}, which flatters it; "
                    "evaluate on episodes that it has not seen"
                )
                reason = reason or FLATTERED * (policy is policies[0])
        evaluator = Evaluator(experience.schema, experience.log, self.gamma, seed)
        result = evaluation_of(evaluator, targets[0], level, targets[1] if targets[1:] else None, reason)
        result = replace(
            result, warnings=experience.leaks + experience.doubts + warnings + self.targets.warnings + result.warnings
        )
        return result.as_cost() if self.options.minimise else result

    def overlap(self, policy: Any) -> float:
        """The share of the rows that trained a policy."""
        sketch = Decider.of(policy).about.training if isinstance(policy, FittedPolicy) else None
        return sketch.share_in(self.targets.as_seen_by(policy)) if sketch else 0.0

    def insight(self, policy: FittedPolicy, seed: int) -> Insight:
        experience = self.experience
        act, schema = self.targets.actor(policy), experience.schema
        if (act(experience.log.states, experience.log.allowed) < 0).any():
            schema = replace(schema, actions=(*schema.actions, "(not in the log)"))
        return Insight.of(
            lambda states, allowed: act(states, allowed) % schema.n_actions,
            schema,
            experience.demonstrations,
            experience.log,
            stream(seed, "insight"),
        )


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
