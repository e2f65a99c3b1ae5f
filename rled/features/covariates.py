"""All that was known before a decision, as the columns of one state."""

from dataclasses import replace

import numpy as np

from rled.data.context import Context
from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.features.coding import fit_coding


def widened(schema: Schema, log: Transitions, context: Context | None) -> tuple[Schema, Transitions]:
    """The log with the `context`'s columns after the state's own."""
    if context is None:
        return schema, log
    states = np.hstack([log.states, context.values])
    next_states = np.hstack([log.next_states, context.next_values])
    schema = replace(schema, columns=(*schema.columns, *context.columns))
    return schema, replace(log, states=states, next_states=next_states)


def covariates_of(schema: Schema, log: Transitions) -> tuple[Schema, Transitions]:
    """The log with its context in the state, no gaps, and few categories in each column.

    The columns come in the order of their names, so that it cannot matter where or in which role a table has them.
    """
    schema, log = widened(schema, replace(log, context=None, in_doubt=None), log.context)
    coding = fit_coding(schema, log.as_demonstrations(), log)
    schema, log = coding.schema(schema), coding.records(log)
    order = np.argsort(schema.names, kind="stable")
    if (np.diff(order) > 0).all():
        return schema, log
    schema = replace(schema, columns=tuple(schema.columns[i] for i in order))
    return schema, replace(log, states=log.states[:, order], next_states=log.next_states[:, order])
