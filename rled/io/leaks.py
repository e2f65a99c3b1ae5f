"""Columns that look as if they were recorded after the decision. A policy that reads one is good only in the log."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.findings import Finding, Severity
from rled.data.records import Transitions
from rled.data.sampling import sample_units
from rled.data.schema import MAX_INDICATORS, Schema
from rled.io.copies import FEWEST_ROWS, LEAST_KAPPA, NEARLY_ALL, Copies

_MOST_ROWS = 30_000
_STANDARD_ERRORS = 5.0  # thousands of columns, values and actions are tested
_LEAST_EXCESS = 1.1
_ADVICE = "If so, leave it out with --ignore; if it is known before, name it among the columns of --state"
_QUANTILES = (0.25, 0.5, 0.75)


def find_leaks(
    schema: Schema, log: Transitions, ordinary: Transitions, vouched: Collection[int], has_twins: bool
) -> list[Finding]:
    """A finding for each suspect column, other than those at the positions `vouched`.

    An expert's actions rightly follow from the state, so only the `ordinary` rows of the `log` can show a copy. Nor
    is a column a copy if the table `has_twins` that give its next value.
    """
    log, ordinary = _sample(log), _sample(ordinary)
    if schema.has_amounts:  # densities have any unit
        log = replace(log, action_probabilities=None)
    may_go_on = np.ones(len(log), dtype=bool)
    if schema.horizon and schema.step_column is not None:  # the horizon ends an episode whatever its state
        may_go_on = schema.horizon.decision_at(log.states[:, schema.step_column]) < schema.horizon.length - 1
    copies = Copies(schema, ordinary) if len(ordinary) >= 2 * FEWEST_ROWS and not has_twins else None
    findings = []
    for position, (column, values) in enumerate(zip(schema.columns, log.states.T, strict=True)):
        if position in vouched or position == schema.step_column:
            continue
        evidence = next(_evidence(values, log, may_go_on), None) or (copies and next(copies.evidence(position), None))
        if evidence:
            message = f"{column.name!r} {evidence}, so it may be known only after the decision"
            findings.append(Finding("leak", Severity.WARNS, column.name, message, _ADVICE))
    return findings


def _sample(log: Transitions) -> Transitions:
    log = log.take(sample_units(log, _MOST_ROWS, np.random.default_rng(0))) if log else log
    return log if log.recorded is None else log.take(log.recorded)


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
    if min(first.sum(), (~first).sum(), second.sum(), (~second).sum()) < FEWEST_ROWS:
        return False
    if (first == second).mean() < 0.5:
        first = ~first
    agreement, by_chance = (first == second).mean(), first.mean() * second.mean() + (~first).mean() * (~second).mean()
    return bool(agreement >= NEARLY_ALL and agreement - by_chance >= LEAST_KAPPA * (1 - by_chance))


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
    return bool((is_clear & (counts >= 2 * FEWEST_ROWS)).any())
