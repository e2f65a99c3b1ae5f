"""Why a row gets its action: the columns whose usual values would most shrink its lead over the runner-up."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.profile import Profile
from rled.data.schema import Column, Schema, is_masked
from rled.policies.scorers import Scorer

_MOST_COLUMNS = 8
_SAMPLE_ROWS = 500
_NAMED = 3
_NOTABLE_SHARE = 0.2  # of the row's weightiest column


def reasons(
    scorer: Scorer,
    schema: Schema,
    profile: Profile,
    states: Floats,
    pairs: Ints,
    progress: Callable[[Sequence[int], str], Iterable[int]],
) -> list[str]:
    """For each row and its pair (N, 2) of an action and its runner-up, such as "age = 71; region = north"."""

    def lead(rows: Floats, own_pairs: Ints) -> Floats:
        return np.take_along_axis(scorer(rows), own_pairs, axis=1) @ [1, -1]

    def support(column: int, rows: Floats, own_pairs: Ints, actual: Floats) -> Floats:
        changed, leads = rows.copy(), []
        for value in profile.columns[column].typical():
            changed[:, column] = value
            leads.append(lead(changed, own_pairs))
        return actual - np.mean(leads, axis=0)

    leads, columns, sample = (
        lead(states, pairs),
        list(range(len(schema.columns))),
        slice(None, None, 1 + len(states) // _SAMPLE_ROWS),
    )
    if len(columns) > _MOST_COLUMNS and len(states) > _SAMPLE_ROWS:
        columns.sort(key=lambda column: -np.abs(support(column, states[sample], pairs[sample], leads[sample])).mean())
        columns = columns[:_MOST_COLUMNS]
    supports = np.zeros((len(states), len(columns)))
    for i in progress(range(len(columns)), "finding reasons"):
        supports[:, i] = support(columns[i], states, pairs, leads)
    order = np.argsort(-supports, axis=1, kind="stable")[:, :_NAMED]
    ranked = np.take_along_axis(supports, order, axis=1)
    counts = (ranked > np.maximum(_NOTABLE_SHARE * ranked[:, :1], 1e-9 * np.abs(leads[:, None]))).sum(axis=1)
    named = np.array(columns, dtype=int)[order]
    cells = zip(named.tolist(), np.take_along_axis(states, named, axis=1).tolist(), counts.tolist(), strict=True)
    return [
        "; ".join(describe(schema.columns[i], value) for i, value in zip(own[:count], values, strict=False))
        or "no column stands out"
        for own, values, count in cells
    ]


def describe(column: Column, value: float) -> str:
    if column.categories is not None and value < 0:
        return f"{column.name} is new"
    text = "" if value != value else f"{value:.10g}" if column.categories is None else column.categories[int(value)]
    if is_masked(text):
        return f"{column.name} is none of those that matter"
    return f"{column.name} = {text}" if text else f"{column.name} is missing"
