"""The ways in which people and programs write that a value is missing."""

import numpy as np

from rled.arrays import Bools
from rled.io.table import TEXT, Cells, factorise, is_blank

MISSING_LABELS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", r"\n"])
MISSING_NUMBERS = MISSING_LABELS | {"none"}
"""Among labels, "none" is often a real answer."""


def is_missing(cells: Cells, words: frozenset[str] = MISSING_NUMBERS) -> Bools:
    if cells.dtype != TEXT:
        return is_blank(cells)
    found = np.strings.str_len(cells) <= max(map(len, words))
    texts, codes = factorise(cells[found])
    found[found] = np.array([text.lower() in words for text in texts], dtype=bool)[codes]
    return found
