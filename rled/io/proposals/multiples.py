"""Whether amounts are multiples of a column, by how well that foretells them in held-out rows.

With a the amounts above 0 and r a column's numbers or its categories' usual amounts, the two models are

    plain:     log a = μ + ε,
    multiples: log a = log r + μ + ε.

The column with the least held-out squared error is taken, if that is clearly less than the plain model's. A row with
a gap or a new category would get no amount at all, so a column that can have those must halve the error.
"""

import numpy as np

from rled.arrays import Floats
from rled.data.folds import N_FOLDS, deal
from rled.data.sampling import sample_rows
from rled.data.schema import Column, Reference, Schema
from rled.io.building import Built
from rled.io.proposals.draft import Draft
from rled.io.references import MOST_LACKING, logged_amounts, usual_amounts
from rled.io.spec import NO_COLUMN

_MOST_ROWS = 50_000
_FEWEST_ROWS = 10
_STANDARD_ERRORS = 3.0
_MOST = 0.5


def propose_multiples(draft: Draft, built: Built, policy: Schema | None) -> None:
    """A `policy` has settled it. An open column has to wait, since what follows from an amount foretells it too."""
    schema, roles = built.schema, built.readers[-1].roles
    for position, lever in enumerate(schema.levers):
        if not lever.is_amount or draft.spec.setting("action_per", lever.name):
            continue
        if policy and len(policy.levers) == len(schema.levers):
            known = policy.levers[position].reference
            draft.set_for("action_per", lever.name, known.column if known else NO_COLUMN, "as for the policy")
            continue
        states, amounts = logged_amounts(built.parts, built.readers, position)
        shares = _explained_shares(schema, states, amounts)
        best = max(shares, key=shares.__getitem__, default=None)
        if best is None:
            draft.set_for(
                "action_per", lever.name, NO_COLUMN, "no column foretells the amounts clearly better than none"
            )
            continue
        reason = f"it foretells {shares[best]:.0%} of how the amounts' logarithms vary in held-out rows"
        if best in roles.open:
            draft.awaited.append((lever.name, best, reason))
        else:
            draft.set_for("action_per", lever.name, best, reason)


def _explained_shares(schema: Schema, states: Floats, amounts: Floats) -> dict[str, float]:
    """The held-out R² of the columns that qualify. Zeros are a multiple of anything."""
    rows = np.flatnonzero(amounts > 0)
    if (amounts < 0).any() or len(rows) < _FEWEST_ROWS:
        return {}
    rows = rows[np.argsort(amounts[rows], kind="stable")][sample_rows(len(rows), _MOST_ROWS)]
    shares = {}
    for position, column in enumerate(schema.columns):
        scales = _held_out_scales(column, states[rows, position], amounts[rows])
        is_known = ~np.isnan(scales)
        if position == schema.step_column or is_known.mean() < 1 - MOST_LACKING:
            continue
        logarithms = np.log(amounts[rows][is_known])
        plain, relative = ((each - each.mean()) ** 2 for each in (logarithms, logarithms - np.log(scales[is_known])))
        gains = plain - relative
        is_clear = gains.sum() > _STANDARD_ERRORS * gains.std() * np.sqrt(len(gains))
        may_lack = column.categories is not None or not is_known.all()
        if is_clear and relative.any() and gains.sum() > may_lack * _MOST * plain.sum():
            shares[column.name] = float(gains.sum() / plain.sum())
    return shares


def _held_out_scales(column: Column, values: Floats, amounts: Floats) -> Floats:
    if column.categories is None:
        return Reference(column.name, None, 1.0).of(values)
    folds, scales = deal(len(values), N_FOLDS, np.random.default_rng(0)), np.empty(len(values))
    for fold in range(N_FOLDS):
        usual = usual_amounts(column, values[folds != fold], amounts[folds != fold])
        scales[folds == fold] = Reference(column.name, usual, 1.0).of(values[folds == fold])
    return scales
