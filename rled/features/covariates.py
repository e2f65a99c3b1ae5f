"""All that was known before a decision, as the columns of one state."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from rled.arrays import Ints
from rled.data.context import Context
from rled.data.records import Decisions, Transitions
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


def covariates_of(schema: Schema, log: Transitions, without: Collection[str] = ()) -> tuple[Schema, Transitions]:
    """The log with its context in the state, no gaps, and few categories in each column.

    The columns come in their `canonical_order`, `without` those that are named.
    """
    schema, log = widened(schema, replace(log, context=None), log.context)
    schema, log = on_columns(schema, log, [i for i, name in enumerate(schema.names) if name not in without])
    coding = fit_coding(schema, log.as_demonstrations(), log)
    schema, log = coding.schema(schema), coding.records(log)
    return on_columns(schema, log, canonical_order(log).tolist())


def on_columns(schema: Schema, log: Transitions, positions: list[int]) -> tuple[Schema, Transitions]:
    if positions == list(range(len(schema.columns))):
        return schema, log
    schema = replace(schema, columns=tuple(schema.columns[i] for i in positions))
    return schema, replace(log, states=log.states[:, positions], next_states=log.next_states[:, positions])


def canonical_order(decisions: Decisions) -> Ints:
    """The state's columns by their cells alone, so that no name, place or role in a table can change a result.

    Those that go most with the actions come first. Their link with the rewards, and then their spread, breaks ties.
    """
    targets = np.array([decisions.actions, getattr(decisions, "rewards", decisions.actions)], dtype=float)
    targets -= targets.mean(axis=1, keepdims=True)
    targets /= np.linalg.norm(targets, axis=1, keepdims=True).clip(1e-300)
    keys = np.zeros((3, decisions.states.shape[1]))
    for position, values in enumerate(decisions.states.T):
        centred = values - values.mean()
        spread = np.abs(centred).max()
        scaled = centred / (spread or 1)
        keys[:2, position] = np.abs(targets @ scaled / (np.linalg.norm(scaled) or 1)).round(9)
        keys[2, position] = spread
    return np.lexsort(-keys[::-1])
