"""Names in cells: actions, categories, episodes, and the words for yes and no."""

import re
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.schema import MASK, Label, is_masked
from rled.io.cells.cells import MISSING_LABELS, Cells
from rled.io.cells.numbers import YES_OR_NO
from rled.io.notes import Note
from rled.io.text import folded, listed, unescaped

# Three decimals are left alone: 1,000 may be a thousand.
_DECIMAL = re.compile(r"(-?(?:0|[1-9][0-9]*))[.,](?![0-9]{3}$)([0-9]+)")
_LONG_DECIMAL = re.compile(r"-?(?=[0-9.,]{9})[0-9]{1,6}[.,][0-9]{4,30}")
_SINGLE_DIGITS = 6  # that single precision always keeps
_FLAG_WORDS = YES_OR_NO | {"1": 1.0, "x": 1.0, "0": 0.0}


def label_key(text: str, exact: bool = False) -> str:
    """What all the spellings of one label share, such as Hold and hold, 1 and 1.0, or 1.29 and 1.28999996."""
    if exact:
        return text
    text = _as_typed(text) if _LONG_DECIMAL.fullmatch(text) else text
    number = _DECIMAL.fullmatch(text)
    return f"{number[1]}.{number[2]}".rstrip("0").removesuffix(".") if number else folded(unescaped(text))


def _as_typed(text: str) -> str:
    """Without the digits that a number gains when it is saved in single precision and written out in more."""
    value, n_decimals = float(text.replace(",", ".")), len(re.split("[.,]", text)[1])
    single = np.float32(value)
    is_single = abs(float(single) - value) <= max(0.5 * 10.0**-n_decimals, 1e-15 * abs(value))
    shortest = np.format_float_positional(single, trim="0")
    return shortest if is_single and len(shortest.replace(".", "").strip("-0")) <= _SINGLE_DIGITS else text


def masked(name: str) -> str:
    """What a policy file holds in place of a name that its policy does not use. 16 bits cannot give it away."""
    if is_masked(name) or name.lower() in MISSING_LABELS:
        return name
    return f"{MASK}{zlib.crc32(label_key(name).encode()) % 2**16:04x}"


def natural_order(text: str) -> tuple[int, float, str]:
    """Numbers by value, then words. The order of a file's rows must not decide the order of its labels."""
    with suppress(ValueError):
        if np.isfinite(value := float(text)):
            return 0, value, text
    return 1, 0.0, text


class Vocabulary:
    """The labels of one column across all tables. `known` ones keep their numbers, and new ones come after.

    `with_missing` makes one label of a blank, NA, null and the like, unless the known labels tell them apart.
    """

    def __init__(self, known: Sequence[Label] = (), exact: bool = False, with_missing: bool = False) -> None:
        self._exact = exact
        self.spellings = [str(label) for label in known]
        self._with_missing = with_missing and sum(text.lower() in MISSING_LABELS for text in self.spellings) < 2
        self.n_known = len(known)
        self._numbers = {self._key(text): number for number, text in enumerate(self.spellings)}
        self._has_masks = any(map(is_masked, self.spellings))
        self.merged: list[list[str]] = []

    def __len__(self) -> int:
        return len(self.spellings)

    def extend(self, counts: Counter[str]) -> None:
        """Add the labels that are new, each under its most frequent spelling."""
        groups = defaultdict(list)
        for text in counts:
            groups[self._key(text)].append(text)
        self.merged += [sorted(texts) for texts in groups.values() if len(texts) > 1]
        for key in sorted(groups.keys() - self._numbers.keys(), key=natural_order):
            self._numbers[key] = len(self.spellings)
            self.spellings.append(max(groups[key], key=lambda text: (counts[text], text)))

    def keep(self, spellings: Sequence[str]) -> None:
        """Forget all other labels, and number these anew."""
        self.spellings = list(spellings)
        self._numbers = {self._key(text): number for number, text in enumerate(self.spellings)}

    def numbers(self, texts: Iterable[str]) -> Ints:
        """The number of each label, or -1."""
        return np.array([self._number(text) for text in texts], dtype=np.int64)

    def encode(self, cells: Cells) -> Ints:
        texts, codes = cells.coded
        return self.numbers(texts)[codes]

    def _number(self, text: str) -> int:
        number = self._numbers.get(self._key(text), -1)
        return self._numbers.get(masked(text), -1) if number < 0 and self._has_masks else number

    def _key(self, text: str) -> str:
        key = label_key(text, self._exact)
        return "" if self._with_missing and not self._exact and key in MISSING_LABELS else key

    def merge_notes(self, column: str) -> list[Note]:
        message = "spellings that differ in case, spacing or zeros are one label; --exact-labels keeps them apart"
        return [Note(message, column, listed(texts)) for texts in self.merged[:1]]

    def likeness_notes(self, column: str) -> list[Note]:
        """On labels that differ only in a full stop or in the width of their letters, which may be meant or not."""
        groups = defaultdict(list)
        for text in self.spellings:
            groups[folded(unicodedata.normalize("NFKC", text)).rstrip(".,;")].append(text)
        alike = [texts for key, texts in groups.items() if key and len(texts) > 1 and not self._exact]
        return [
            Note("some labels look alike, but are read as different ones", column, listed(texts)) for texts in alike[:1]
        ]


def split_labels(text: str) -> list[str]:
    return [label for part in text.split("|") if (label := part.strip())]


def typed_labels(spellings: Sequence[str]) -> tuple[Label, ...]:
    """Numbers or booleans, where every label would be written back just as it was read; else text."""
    if set(spellings) <= {"True", "False"}:
        return tuple(text == "True" for text in spellings)
    labels: list[Label] = []
    for text in spellings:
        if natural_order(text)[0]:
            return tuple(spellings)
        labels.append(int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else float(text))
    return tuple(labels if list(map(str, labels)) == list(spellings) else spellings)


def read_flags(cells: Cells) -> Floats:
    """1, 0, or NaN for another word. An empty cell means no, unless the column spells that out elsewhere."""
    texts, codes = cells.coded
    values = [_FLAG_WORDS.get(label_key(text), np.nan) for text in texts]
    blank = np.nan if 0.0 in values else 0.0
    return np.array([value if text else blank for text, value in zip(texts, values, strict=True)])[codes]
