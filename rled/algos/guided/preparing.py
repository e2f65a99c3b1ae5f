"""What is done to a problem before any learner sees it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rled.algos.base import Fit, Problem
from rled.data.index import distinct
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import ColumnScores

_ROWS_AN_OUTLIER = 20_000
_OUTLYING_RANGES = 2.0


def on_columns(problem: Problem, columns: Sequence[int], finite: bool | None = None) -> Problem:
    """The problem with only these state columns, in this order."""
    schema, (shown, log), kept = problem.schema, problem.tables(), list(columns)
    horizon = schema.horizon if schema.step_column is None or schema.step_column in kept else None
    schema = replace(
        schema,
        columns=tuple(schema.columns[i] for i in kept),
        horizon=horizon,
        finite=schema.finite if finite is None else finite,
    )
    return replace(
        problem,
        schema=schema,
        demonstrations=replace(shown, states=shown.states[:, kept]) or None,
        transitions=replace(log, states=log.states[:, kept], next_states=log.next_states[:, kept]) or None,
        states=None if problem.states is None else distinct(problem.states[:, kept])[0],
    )


def reading(columns: Sequence[int], fit: Fit) -> Fit:
    """A fit on some columns, as one on whole states."""
    assert isinstance(fit.policy, GreedyPolicy)
    return replace(fit, policy=GreedyPolicy(ColumnScores(np.array(columns), fit.policy.scorer), tie_seed=None))


def without_outliers(problem: Problem) -> tuple[Problem, list[str]]:
    """A lone reward far beyond all others is more likely a slip of the finger than a prize, and is cut back.

    What recurs, such as a rare failure, stays as it is.
    """
    log = problem.tables()[1]
    count = 1 + len(log) // _ROWS_AN_OUTLIER
    if len(log) < 100:
        return problem, []
    low, high = np.sort(log.rewards)[[count, -1 - count]]
    reach = _OUTLYING_RANGES * (high - low)
    is_outlying = (log.rewards < low - reach) | (log.rewards > high + reach)
    if low == high or not is_outlying.any():
        return problem, []
    values = ", ".join(f"{abs(value):g}" for value in log.rewards[is_outlying][:5])
    rewards = np.where(is_outlying, log.rewards.clip(low, high), log.rewards)
    warning = f"a reward of the size {values} lies far beyond all others, and was learned from as the nearest of them"
    return replace(problem, transitions=replace(log, rewards=rewards)), [warning]
