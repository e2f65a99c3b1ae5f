"""`rled.evaluate`."""

import os
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from rled.algos.base import no_progress
from rled.api.choices import check_whole
from rled.api.driving import evaluate_in_env
from rled.api.policy import Decider, FittedPolicy, load
from rled.api.training import speaker
from rled.console import show_if_slow
from rled.errors import RledError
from rled.evaluation.estimates import Judge
from rled.evaluation.results import Evaluation
from rled.explain.insight import Insight
from rled.io.options import TableOptions
from rled.io.reading import Experience, open_tables, read_experience
from rled.io.sources.opening import Source
from rled.io.table import Table
from rled.policies.file import About
from rled.reporting.page import Page
from rled.streams import stream

_MOST_EPISODES = 1_000_000


def evaluate(
    policy: FittedPolicy | str | os.PathLike[str],
    log: Source = None,
    *,
    env: str | None = None,
    episodes: int = 100,
    seed: int = 0,
    report: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **columns: Any,
) -> Evaluation:
    """Estimate a policy's expected discounted return from a `log`, or from `episodes` in a Gymnasium `env`.

    The log's columns are found as in `fit`, whose keywords the policy remembers. `report` names an HTML page.
    """
    if (log is None) == (env is None):
        raise RledError("give either a log (--log) or a Gymnasium environment (--env)")
    decider = Decider.of(policy if isinstance(policy, FittedPolicy) else load(policy))
    about, seed, tell = decider.about, check_whole("seed", seed, 0), speaker(quiet)
    if env is not None:
        evaluation = evaluate_in_env(decider, env, check_whole("episodes", episodes, 2, _MOST_EPISODES), seed)
        page = Page(about, evaluation=evaluation)
    else:
        experience = _read(log, about, {name: value for name, value in columns.items() if value is not None})
        tell(experience.account.text())
        judge = Judge(experience.log, experience.schema, about.gamma, seed, no_progress if quiet else show_if_slow)
        with threadpool_limits(1, "blas"):
            evaluation = judge.evaluate(decider.act, about.training.share_in(judge.log) if about.training else 0.0)
        evaluation = replace(evaluation, warnings=experience.doubts + evaluation.warnings)
        page = Page(about, experience.account, evaluation)
        if report is not None:
            tables = experience.demonstrations, experience.log
            page = replace(page, insight=Insight.of(decider.act, judge.schema, *tables, stream(seed, "insight")))
    for warning in evaluation.warnings:
        tell(f"warning: {warning}")
    if report is not None:
        page.write(report)
    return evaluation


def _read(log: Source, about: About, given: dict[str, Any]) -> Experience:
    state = {"state": about.schema.names}
    tables = open_tables(None, log, TableOptions.of(state | {"action": about.columns.get("action")} | given))
    options = TableOptions.of(state | _present(about.columns, tables["log"], "state" in given) | given)
    experience = read_experience(tables, options, known=about.schema)
    if not (experience.log and experience.has_rewards):
        raise RledError(f"{tables['log'].source} gives no transition with a reward")
    if about.gamma == 1 and not experience.log.terminated.any():
        raise RledError(f"the policy has gamma=1, and no episode of {tables['log'].source} is marked as terminated")
    return experience


def _present(remembered: dict[str, Any], table: Table, has_own_state: bool) -> dict[str, Any]:
    """The remembered options without the columns that this table lacks; it may use the usual names instead."""
    present: dict[str, Any] = {}
    for option, value in remembered.items():
        if option in ("state", "next_state"):
            if not has_own_state and all(map(table.find, value)):
                present[option] = value
        elif isinstance(value, list):
            present[option] = [name for name in value if table.find(name)]
        elif not isinstance(value, str) or table.find(value) or table.find(value.partition("=")[0]):
            present[option] = value
    return present
