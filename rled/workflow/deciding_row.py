"""Whether a few rows' rewards decide a policy. Rewards are never altered, so the user has to check such rows."""

import numpy as np

from rled.data.findings import Finding, Severity
from rled.io.cells.numbers import NumberReader
from rled.io.roles.roles import find_role
from rled.io.spec import Spec
from rled.io.table import Table

_FEWEST_ROWS = 30
_MOST_DECIDING = 5
_GAP = 3.0


def deciding_rows(table: Table, spec: Spec) -> list[Finding]:
    """Up to five rewards, far beyond all the others, with most of the squared spread about their action's median."""
    reward, action = (find_role(table, role, getattr(spec, role)) for role in ("reward", "action"))
    if reward is None or spec.has_events:
        return []
    rewards = NumberReader(table, spec.decimal).read(reward)
    rows = np.flatnonzero(~np.isnan(rewards))
    if len(rows) < _FEWEST_ROWS:
        return []
    deviations = rewards[rows] - np.median(rewards[rows])
    kinds = table[action][rows].coded[1] if action else np.zeros(len(rows), dtype=int)
    for kind in np.flatnonzero(np.bincount(kinds) >= max(_FEWEST_ROWS, len(rows) // 100)):
        deviations[kinds == kind] -= np.median(deviations[kinds == kind])
    sizes = np.abs(deviations)
    largest = np.argsort(-sizes, kind="stable")[: _MOST_DECIDING + 1]
    count = 1 + np.flatnonzero(sizes[largest[:-1]] > _GAP * sizes[largest[1:]]).max(initial=-1)
    if 2 * (sizes[largest[:count]] ** 2).sum() <= sizes @ sizes:
        return []
    row = int(rows[largest[0]])
    is_shared = np.count_nonzero(rewards == rewards[row]) > 1  # a policy keeps its warnings, but no one row's value
    size = f"{rewards[row]:,.10g}" if is_shared else f"of about {float(f'{rewards[row]:.2g}'):,.10g}"
    others = f", and {count - 1} more like it," if count > 1 else ""
    reward = f"the reward {size} in {table.where(row)}{others}"
    message = f"{reward} outweighs all the others and may decide the policy"
    return [Finding("deciding_row", Severity.WARNS, "the log", message, "If it is a mistake, correct it and fit again")]
