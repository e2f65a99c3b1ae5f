"""For a learner that knows only labels: amounts as a coarse grid of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from rled.data.records import Records, Transitions
from rled.data.schema import Schema
from rled.errors import RledError
from rled.features.actions import space_of
from rled.policies.kinds import GreedyPolicy, MixedPolicy, Policy, StochasticPolicy
from rled.policies.scorers import LinearScores, mapped

_TIE_BREAK = 1e-9


def grid_of(schema: Schema) -> Schema:
    return replace(schema, actions=tuple(schema.actions[i] for i in space_of(schema).anchors), levers=())


def on_grid(schema: Schema, records: Records) -> Records:
    """Each amount becomes the nearest of the grid."""
    if not schema.has_amounts:
        return records
    changes: dict[str, Any] = {"actions": space_of(schema).interpolation(1).argmax(axis=1)[records.actions]}
    if isinstance(records, Transitions):
        changes["action_probabilities"] = None
    return replace(records, **changes)


def from_grid(schema: Schema, policy: Policy) -> Policy:
    """Scores are joined by straight lines, so that the best amount is still one of the grid."""
    space = space_of(schema)
    match policy:
        case _ if not schema.has_amounts:
            return policy
        case GreedyPolicy(scorer):
            is_between = ~np.isin(np.arange(schema.n_actions), space.anchors)
            return replace(policy, scorer=LinearScores(scorer, space.interpolation(1).T, -_TIE_BREAK * is_between))
        case StochasticPolicy(scorer):
            return replace(policy, scorer=mapped(scorer, np.eye(schema.n_actions)[space.anchors]))
        case MixedPolicy(components, weights, stationary):
            return MixedPolicy(
                tuple(from_grid(schema, each) for each in components), weights, from_grid(schema, stationary)
            )
    raise RledError(f"a {type(policy).__name__} cannot take amounts; build policies from rled.plugin")
