"""Columns that look as if they were recorded after the decision. A policy that reads one is good only in the log."""

from collections.abc import Collection, Iterator

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.findings import Finding, Severity
from rled.data.records import Transitions
from rled.data.sampling import sample_rows
from rled.data.schema import MAX_INDICATORS, Schema

_MOST_ROWS = 100_000
_FEWEST_ROWS = 10
_NEARLY_ALL = 0.96
_LEAST_KAPPA = 0.8  # agreement beyond chance, since a constant also matches a rare reward in nearly every row
_STANDARD_ERRORS = 5.0  # thousands of columns, values and actions are tested
_LEAST_EXCESS = 1.1
_ADVICE = "If so, leave it out with --ignore; if it is known before, name it among the columns of --state"
_QUANTILES = (0.25, 0.5, 0.75)


def find_leaks(schema: Schema, log: Transitions, vouched: Collection[int]) -> list[Finding]:
    """A finding for each suspect column, other than those at the positions `vouched`."""
    log = log if log.recorded is None else log.take(log.recorded)
    log = log.take(sample_rows(len(log), _MOST_ROWS))
    may_go_on = np.ones(len(log), dtype=bool)
    if schema.horizon and schema.step_column is not None:  # the horizon ends an episode whatever its state
        may_go_on = schema.horizon.decision_at(log.states[:, schema.step_column]) < schema.horizon.length - 1
    findings = []
    for position, (column, values) in enumerate(zip(schema.columns, log.states.T, strict=True)):
        if position in vouched or position == schema.step_column:
            continue
        if evidence := next(_evidence(values, log, may_go_on), None):
            message = f"{column.name!r} {evidence}, so it may be known only after the decision"
            findings.append(Finding("leak", Severity.WARNS, column.name, message, _ADVICE))
    return findings


def _evidence(values: Floats, log: Transitions, may_go_on: Bools) -> Iterator[str]:
    is_there = ~np.isnan(values)
    levels = np.unique(values[is_there])
    splits = [("is missing or filled in step with", ~is_there, np.ones(len(values), dtype=bool))]
    if len(levels) == 2:
        splits.insert(0, ("matches", values == levels[0], is_there))
    for verb, side, rows in splits:
        if any(_coincide(side[rows], sign[rows]) for sign in (log.rewards > 0, log.rewards < 0)):
            yield f"{verb} the sign of the reward in nearly every row"
        if _coincide(side[rows & may_go_on], log.terminated[rows & may_go_on]):
            yield f"{verb} the end of the episode in nearly every row"
    given = log.has_probability
    if log.action_probabilities is not None and given.any() and len(levels):
        if len(levels) > MAX_INDICATORS:
            levels = np.quantile(values[is_there], _QUANTILES)
        groups = np.where(is_there, np.searchsorted(levels, values), len(levels) + 1)
        if _foretells(groups[given], log.actions[given], log.action_probabilities[given]):
            yield "foretells the action beyond the logged probabilities (unless those are stale, and better ignored)"


def _coincide(first: Bools, second: Bools) -> bool:
    """Whether two masks are nearly always equal or nearly always opposite, by Cohen's κ."""
    if min(first.sum(), (~first).sum(), second.sum(), (~second).sum()) < _FEWEST_ROWS:
        return False
    if (first == second).mean() < 0.5:
        first = ~first
    agreement, by_chance = (first == second).mean(), first.mean() * second.mean() + (~first).mean() * (~second).mean()
    return bool(agreement >= _NEARLY_ALL and agreement - by_chance >= _LEAST_KAPPA * (1 - by_chance))


def _foretells(groups: Ints, actions: Ints, probabilities: Floats) -> bool:
    """Within a group that is known before the decision, E[1(A = a)/b(A|s)] ≤ 1 for each action a. Is it more?

    An excess that an action shows in all groups alike says that its probabilities are off, and accuses no column.
    """
    shape = groups.max() + 1, actions.max() + 1
    cells, sizes = np.ravel_multi_index((groups, actions), shape), np.bincount(groups)[:, None].clip(1)
    counts, sums, squares = (
        np.bincount(cells, probabilities**-power, shape[0] * shape[1]).reshape(shape) for power in range(3)
    )
    means, usual = sums / sizes, np.maximum(sums.sum(axis=0) / len(actions), 1)
    errors = np.sqrt((squares / sizes - means**2).clip(0) / sizes)
    is_clear = (means > _LEAST_EXCESS * usual) & (means - usual > _STANDARD_ERRORS * errors)
    return bool((is_clear & (counts >= 2 * _FEWEST_ROWS)).any())
