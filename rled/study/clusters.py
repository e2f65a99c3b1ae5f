"""Logs in which an action was assigned to whole days or other groups, although no column is named as the unit."""

from dataclasses import replace

import numpy as np

from rled.data.findings import Finding, Severity
from rled.data.records import Transitions
from rled.features.groups import groups_in, keeps_to_one_action


def with_assigned_units(log: Transitions) -> tuple[Transitions, list[Finding]]:
    """The widest context column that fixes the episodes' first action becomes the unit."""
    if log.units is not None or log.context is None:
        return log, []
    starts = log.starts()
    assigned = {}
    for name, values in zip(log.context.names, log.context.values[starts].T, strict=True):
        groups = groups_in(values)
        if groups is not None and keeps_to_one_action(groups, log.actions[starts]):
            assigned[name] = groups
    if not assigned:
        return log, []
    name = min(assigned, key=lambda name: assigned[name].max())
    message = f"the action is the same throughout each value of {name!r}, so those count as the units"
    units = assigned[name].repeat(np.diff(starts, append=len(log)))
    return replace(log, units=units), [Finding("assigned_units", Severity.WARNS, name, message)]
