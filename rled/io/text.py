"""Comparing and quoting the names that people write."""

import re
import unicodedata
from collections.abc import Iterable

INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))
FORMULA_SIGN = r"[=+\-@]"
"""A spreadsheet runs a cell that starts with one of these, unless an apostrophe stands before it."""

_SHOWN_LENGTH = 40


def folded(text: str) -> str:
    """Text without the differences that people do not mean: letter case, spacing and the coding of accents."""
    return " ".join(unicodedata.normalize("NFC", text.translate(INVISIBLE)).casefold().split())


def loose(name: str) -> str:
    """A column's name such that NextState, next state and next_state are the same."""
    return re.sub(r"[ _]|(?<=.)-", "", folded(name))  # a dash in front is a minus sign


def unescaped(text: str) -> str:
    return text[1:] if text[:1] == "'" and re.match(FORMULA_SIGN, text[1:]) else text


def quoted(text: str) -> str:
    return repr(text if len(text) <= _SHOWN_LENGTH else text[:_SHOWN_LENGTH] + "…")


def listed(texts: Iterable[str], most: int = 6) -> str:
    texts = list(texts)
    return ", ".join(map(quoted, texts[:most])) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
