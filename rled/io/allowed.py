"""The actions on offer: in each cell either a list of labels, a|b, or a flag for each action, 1|1|0."""

from collections.abc import Sequence

import numpy as np

from rled.arrays import Bools
from rled.errors import RledError
from rled.io.cells.cells import Cells
from rled.io.cells.labels import Vocabulary, split_labels
from rled.io.table import Table
from rled.io.text import listed, quoted

_FLAGS = {"0": False, "1": True, "0.0": False, "1.0": True, "false": False, "true": True}


def shows_two_flags(cells: Cells) -> bool:
    """Whether some cell is 1|1 or 0|0. No list repeats a label, so the column's 0|1 are flags too."""
    return any(len(set(pair)) == 1 for pair in _digit_pairs(cells))


def may_list_two_labels(cells: Cells) -> bool:
    """Whether some cell is 0|1 or 1|0, which alone is a list of the actions 0 and 1."""
    return any(len(set(pair)) == 2 for pair in _digit_pairs(cells))


def _digit_pairs(cells: Cells) -> list[list[bool]]:
    lists = [split_labels(text) for text in cells.coded[0]]
    return [
        [_FLAGS[label] for label in labels]
        for labels in lists
        if len(labels) == 2 and all(label in _FLAGS and not label.isalpha() for label in labels)
    ]


def _flags_in(labels: list[str], actions: Sequence[str], as_flags: bool) -> list[bool] | None:
    """None if the cell lists labels. That depends on no other cell."""
    words = [label.lower() for label in labels]
    if len(words) < 2 or not set(words) <= _FLAGS.keys():
        return None
    are_words = words[0].isalpha() and words[0] not in map(str.lower, actions)
    return [_FLAGS[word] for word in words] if as_flags or are_words or len(set(words)) < len(words) else None


def offered_labels(table: Table, column: str, taken: Sequence[str], as_flags: bool) -> list[str]:
    """All the actions that a log's column names or flags."""
    offered, as_flags = [], as_flags or shows_two_flags(table[column])
    for labels in map(split_labels, table[column].coded[0]):
        if _flags_in(labels, taken, as_flags) is None:
            offered += labels
        elif all(map(str.isdecimal, taken)):
            offered += map(str, range(len(labels)))
        else:
            raise RledError(
                f"{table.source}, column {quoted(column)} holds flags, which need actions numbered from 0; list the "
                "labels instead, as in a|b"
            )
    return offered


def read_allowed(cells: Cells, vocabulary: Vocabulary, as_flags: bool) -> tuple[Bools, list[str]]:
    """A mask (N, A), in which an empty cell allows all; and the labels that are not in the vocabulary."""
    texts, codes = cells.coded
    masks = np.zeros((len(texts), len(vocabulary)), dtype=bool)
    foreign: set[str] = set()
    is_numbered = all(map(str.isdecimal, vocabulary.spellings))
    for mask, text in zip(masks, texts, strict=True):
        labels = split_labels(text)
        if (flags := _flags_in(labels, vocabulary.spellings, as_flags)) is not None:
            if len(flags) != len(vocabulary) and not is_numbered:
                raise RledError(
                    f"the mask {text} must have a flag for each of the actions {listed(vocabulary.spellings)}"
                )
            names = map(str, range(len(flags))) if is_numbered else vocabulary.spellings
            labels = [name for name, flag in zip(names, flags, strict=True) if flag]
        numbers = vocabulary.numbers(labels)
        mask[numbers[numbers >= 0] if text.strip("| ") else slice(None)] = True
        foreign.update(label for label, number in zip(labels, numbers, strict=True) if number < 0)
    return masks[codes], sorted(foreign)


def holds_flags(cells: Cells, actions: Sequence[str], as_flags: bool) -> bool:
    return any(_flags_in(split_labels(text), actions, as_flags) is not None for text in cells.coded[0])
