"""The action column, and the lists of allowed actions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rled.arrays import Bools
from rled.errors import RledError
from rled.io.cells.labels import Vocabulary, count_labels, split_labels
from rled.io.cells.missing import MISSING_LABELS, is_missing
from rled.io.cells.numbers import parse_number
from rled.io.roles import Roles
from rled.io.table import Cells, Table, factorise, listed, quoted

MAX_ACTIONS = 256
MAX_ROW_ACTIONS = 100_000_000
_MANY_LEVELS = 32
_FLAGS = {"0": False, "1": True, "0.0": False, "1.0": True, "false": False, "true": True}


def learn_actions(vocabulary: Vocabulary, tables: Sequence[Table], roles: Sequence[Roles], are_names: bool) -> None:
    """Add the actions that were taken or on offer. `are_names` says that their numbers are no quantity."""
    counts: Counter[str] = Counter()
    for table, role in zip(tables, roles, strict=True):
        taken: Counter[str] = Counter()
        for position, column in enumerate(role.actions):
            cells = table.labels(column)  # a later stage may not have taken place
            taken += count_labels(cells[~is_missing(cells, MISSING_LABELS)] if position else cells)
        taken.pop("", None)
        where = f"{table.source}, column {quoted(role.single['action'])}"
        if not are_names and _looks_continuous(taken):
            raise RledError(
                f"{where} looks continuous, with {len(taken):,} different numbers in {taken.total():,} rows; rled "
                "needs discrete actions, so group them into a few levels, or name the column in --categorical"
            )
        counts += taken
        for name in ("allowed_actions", "next_allowed_actions"):
            texts = factorise(table.columns[role.single[name]])[0] if name in role.single else []
            if _are_masks(texts):
                if not all(label.isdecimal() for label in taken):
                    raise RledError(
                        f"{table.source}, column {quoted(role.single[name])} holds flags, which need actions "
                        "numbered from 0; list the labels instead, as in a|b"
                    )
                texts = ["|".join(map(str, range(len(split_labels(max(texts))))))]
            for text in texts:
                counts.update(dict.fromkeys(split_labels(text), 0))
    vocabulary.extend(counts)
    if len(vocabulary) > MAX_ACTIONS:
        raise RledError(f"{where} makes {len(vocabulary):,} actions, more than the limit of {MAX_ACTIONS}")
    if len(vocabulary) * sum(map(len, tables)) > MAX_ROW_ACTIONS:
        raise RledError(f"{where}: rows × actions is more than the limit of {MAX_ROW_ACTIONS:,}")


def read_allowed(cells: Cells, vocabulary: Vocabulary) -> tuple[Bools, list[str]]:
    """A mask (N, A), in which an empty cell allows all; and the labels that are not in the vocabulary."""
    texts, codes = factorise(cells)
    masks = np.zeros((len(texts), len(vocabulary)), dtype=bool)
    foreign: set[str] = set()
    are_masks, is_numbered = _are_masks(texts), all(map(str.isdecimal, vocabulary.spellings))
    for mask, text in zip(masks, texts, strict=True):
        labels = split_labels(text)
        if are_masks and labels:
            if len(labels) != len(vocabulary) and not is_numbered:
                raise RledError(
                    f"the mask {text} must have a flag for each of the actions {listed(vocabulary.spellings)}"
                )
            names = map(str, range(len(labels))) if is_numbered else vocabulary.spellings
            labels = [name for name, flag in zip(names, labels, strict=True) if _FLAGS[flag.lower()]]
        numbers = vocabulary.numbers(labels)
        mask[numbers[numbers >= 0] if text.strip("| ") else slice(None)] = True
        foreign.update(label for label, number in zip(labels, numbers, strict=True) if number < 0)
    return masks[codes], sorted(foreign)


def _are_masks(texts: Sequence[str]) -> bool:
    """Whether cells hold a flag for each action. A list of labels never repeats one, and 0|1 alone is such a list."""
    lists = [[label.lower() for label in split_labels(text)] for text in texts if text]
    if len(set(map(len, lists))) != 1 or len(lists[0]) < 2 or not all(set(each) <= _FLAGS.keys() for each in lists):
        return False
    return any(len(set(each)) < len(each) or each[0].isalpha() for each in lists)


def _looks_continuous(counts: Counter[str]) -> bool:
    sample = list(counts)[: 4 * MAX_ACTIONS]
    values = np.fmin(*(np.array([parse_number(text, mark) for text in sample]) for mark in ".,"))
    if not len(values) or np.isnan(values).any():
        return False
    rows_each = counts.total() / len(counts)
    if (values == values.round()).all():
        return len(counts) > _MANY_LEVELS and rows_each < 2
    return len(counts) > _MANY_LEVELS or (len(counts) >= 6 and rows_each < 1.25)
