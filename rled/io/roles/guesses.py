"""Whether a role that a column's name suggests fits its cells. `steps` may count a walk, and not an episode's rows."""

from collections.abc import Mapping

import numpy as np

from rled.arrays import Floats, Ints
from rled.errors import RledError
from rled.io.cells.cells import Cells
from rled.io.cells.labels import label_key, read_flags
from rled.io.cells.numbers import NumberReader
from rled.io.roles.roles import twin_of
from rled.io.roles.spare import holds_words
from rled.io.spec import OBSERVATION_NAMES, USUAL_NAMES, Spec
from rled.io.table import Table
from rled.io.text import listed, loose, quoted

_MOST = 0.8
_FEWEST_ROWS = 20
_COMPARED_ROWS = 5000
_LEAST_KAPPA = 0.3


def fits(table: Table, role: str, column: str, single: Mapping[str, str], spec: Spec) -> bool:
    """`single` holds the roles that are settled. A plural, which often counts something, needs more evidence."""
    cells, is_plural = table[column], loose(column).endswith("s")
    if role in ("terminated", "truncated"):
        are_flags = np.isnan(read_flags(cells)[~cells.blanks]).sum() <= max((1 - _MOST) * (~cells.blanks).sum(), 1)
        return bool(are_flags) and (role == "terminated" or loose(column) != "timeout" or _has_sequence(table, role))
    if role == "episode" and is_plural:
        are_runs = _MOST * (1 + int(np.count_nonzero(np.diff(cells.coded[1])))) <= cells.n_distinct
        return are_runs and (cells.n_distinct >= _FEWEST_ROWS or _has_sequence(table, role))
    if role != "step":
        return True
    if holds_words(cells):  # dates, and not the steps of a funnel
        return bool(spec.date_format) or 2 * sum(any(map(str.isdigit, text)) for text in cells.sample) > len(
            cells.sample
        )
    if not is_plural and ("episode" in single or spec.horizon):
        return True
    steps = NumberReader(table, spec.decimal).read(column)
    known = ~np.isnan(steps)
    if "episode" in single:
        return _counts_within(steps[known], table[single["episode"]].coded[1][known])
    return _rises_and_restarts(steps[known], evenly=is_plural)


def _has_sequence(table: Table, other_than: str) -> bool:
    """Whether another column's name also speaks of episodes."""
    names = [name for role in ("episode", "step", "terminated") if role != other_than for name in USUAL_NAMES[role]]
    return any(map(table.find, names)) or any(twin_of(table, column) for column in table.columns)


def _counts_within(steps: Floats, episodes: Ints) -> bool:
    order = np.lexsort([steps, episodes])
    return _are_even(np.diff(steps[order])[np.diff(episodes[order]) == 0])


def _rises_and_restarts(steps: Floats, evenly: bool) -> bool:
    """In the file's order; or else the steps count all the rows, in any order."""
    if len(steps) < 2 or _are_even(np.diff(np.sort(steps))):
        return True
    gaps = np.diff(steps)[steps[1:] > steps.min()]
    if evenly:
        return _are_even(gaps)
    return bool((gaps <= 0).sum() <= (1 - _MOST) * len(gaps))


def _are_even(gaps: Floats) -> bool:
    rises = gaps[gaps > 0]
    return bool(len(rises) and np.isclose(gaps, rises.min()).mean() >= _MOST)


def check_twins(
    table: Table, twins: Mapping[str, str], others: list[str], single: Mapping[str, str], spec: Spec
) -> None:
    """Refuse to take the `twins` for the whole state, and so to drop the `others`, without evidence of a sequence."""
    if (
        not others
        or len(table) < _FEWEST_ROWS
        or any(loose(name).rstrip("0123456789") in OBSERVATION_NAMES for name in twins)
    ):
        return
    rows, following = _neighbours(table, single, spec)
    if any(_are_linked(table[twin][rows], table[name][following]) for name, twin in twins.items()):
        return
    # Transitions may come in any order. Within episodes that was accounted for.
    is_contradicted = "episode" in single and len(rows) >= _FEWEST_ROWS
    has_ends = "terminated" in single or "truncated" in single
    are_alike = all(holds_words(table[name]) == holds_words(table[twin]) for name, twin in twins.items())
    if is_contradicted or not are_alike or not (has_ends or len(twins) > len(others)):
        name, twin = next(iter(twins.items()))
        raise RledError(
            f"{table.source}: {quoted(twin)} looks like the next state's {quoted(name)}, but no row goes on from it, "
            f"and the state would lose {listed(others)}. If it is, give --state {','.join(twins)}; if not, give "
            f"--ignore {','.join(twins.values())}"
        )


def _neighbours(table: Table, single: Mapping[str, str], spec: Spec) -> tuple[Ints, Ints]:
    """Some rows, and the row after each in its episode."""
    episodes = table[single["episode"]].coded[1] if "episode" in single else np.zeros(len(table), dtype=int)
    keys = [episodes]
    if "episode" in single and "step" in single and not holds_words(table[single["step"]]):
        keys.insert(0, NumberReader(table, spec.decimal).read(single["step"]))
    order = np.lexsort(keys)
    pairs = np.flatnonzero(np.diff(episodes[order]) == 0)[:_COMPARED_ROWS]
    return order[pairs], order[pairs + 1]


def _are_linked(first: Cells, second: Cells) -> bool:
    """Whether the cells are equal far more often than by chance."""
    if not len(first):
        return False
    codes = np.unique([label_key(text) for text in first.texts() + second.texts()], return_inverse=True)[1]
    own, others = np.split(codes, 2)
    by_chance = (
        np.bincount(own, minlength=codes.max() + 1) @ np.bincount(others, minlength=codes.max() + 1) / len(own) ** 2
    )
    return bool((own == others).mean() - by_chance > max(_LEAST_KAPPA, 3 / np.sqrt(len(own))) * (1 - by_chance) > 0)
