"""Whether columns such as `next_stock` are the next state, or only have such a name."""

from collections.abc import Mapping

import numpy as np

from rled.arrays import Ints
from rled.data.questions import Question
from rled.io.cells.cells import Cells
from rled.io.cells.labels import label_key
from rled.io.cells.numbers import NumberReader, holds_words
from rled.io.spec import OBSERVATION_NAMES, Spec, to_paste
from rled.io.table import Table
from rled.io.text import listed, loose, quoted

_FEWEST_ROWS = 20
_COMPARED_ROWS = 5000
_LEAST_KAPPA = 0.3


def question_on_twins(
    table: Table, twins: Mapping[str, str], others: list[str], single: Mapping[str, str], spec: Spec
) -> Question | None:
    """To take the `twins` for the whole state drops the `others` from it, so that needs evidence of a sequence."""
    if (
        not others
        or len(table) < _FEWEST_ROWS
        or any(loose(name).rstrip("0123456789") in OBSERVATION_NAMES for name in twins)
    ):
        return None
    rows, following = _neighbours(table, single, spec)
    if any(_are_linked(table[twin][rows], table[name][following]) for name, twin in twins.items()):
        return None
    # Transitions may come in any order. Within episodes that was accounted for.
    is_contradicted = "episode" in single and len(rows) >= _FEWEST_ROWS
    has_ends = "terminated" in single or "truncated" in single
    are_alike = all(holds_words(table[name]) == holds_words(table[twin]) for name, twin in twins.items())
    if not is_contradicted and are_alike and (has_ends or len(twins) > len(others)):
        return None
    name, twin = next(iter(twins.items()))
    return Question(
        "next_state",
        tuple(twins.values()),
        f"Is {quoted(twin)} the next state's {quoted(name)}?",
        f"It has such a name, but no row goes on from it, and the state would lose {listed(others)}.",
        (("Yes", to_paste("state", *twins)), ("No", to_paste("ignore", *twins.values()))),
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
