"""How far a column of the context sets which actions are tried, as a product sets the range of its prices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rled.arrays import Floats, Ints, total_by
from rled.data.folds import renumbered, unit_folds
from rled.data.sampling import sampled
from rled.features.actions import space_of
from rled.features.covariates import covariates_of
from rled.nuisance.behaviour import Behaviour
from rled.streams import stream
from rled.study.study import Study

_MOST_ROWS = 50_000
_FEWEST_ROWS = 3  # in a group, on average
_NOTABLE = 0.1


def untried_within(study: Study, columns: Sequence[str]) -> dict[str, float]:
    """For some `columns` of the context, the share of b(a|s) that goes to actions which a row's group never tried.

    b knows the state alone. A group that is due m tries of an action lacks it by chance with about e^(−m), so the
    share is Σ b·(1[no try] − e^(−m)) / Σ b·(1 − e^(−m)). It is low unless it is high under the actions' plain shares.
    """
    if study.log.context is None or not columns:
        return {}
    log = sampled(study.log, _MOST_ROWS, stream(study.seed, "untried"))
    assert log.context is not None
    context, members = log.context, space_of(study.schema).outline.members
    tries = members[log.actions]
    groupings = {name: renumbered(context.values[:, context.names.index(name)]) for name in columns}
    plain = np.broadcast_to(tries.mean(axis=0), tries.shape)
    groupings = {name: groups for name, groups in groupings.items() if _share(groups, plain, tries) > _NOTABLE}
    if not groupings:
        return {}
    log = replace(log, context=None)
    behaviour = Behaviour(*covariates_of(study.schema, log), unit_folds(log, stream(study.seed, "folds")), study.seed)
    return {name: _share(groups, behaviour.propensity.held_out @ members, tries) for name, groups in groupings.items()}


def _share(groups: Ints, propensities: Floats, tries: Floats) -> float:
    if _FEWEST_ROWS * (groups.max() + 1) > len(groups):
        return 0.0
    due, counts = (np.column_stack([total_by(groups, each) for each in own.T]) for own in (propensities, tries))
    by_chance = np.exp(-due)
    return float((due * ((counts == 0) - by_chance)).sum() / (due * (1 - by_chance)).sum())
