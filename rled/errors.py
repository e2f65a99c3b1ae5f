"""The one exception that users should ever see, and the wording that its messages share."""

import difflib
from collections.abc import Iterable


class RledError(ValueError):
    """Bad input or a refused job. The command line prints the message alone, without a traceback."""


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that looks most like `word`."""
    by_folded = {choice.casefold(): choice for choice in choices}
    return by_folded[difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0)[0]]


def unknown(kind: str, word: str, choices: Iterable[str]) -> RledError:
    """An error for a name that is not among `choices`, with the nearest one that is."""
    valid = sorted(choices)
    if not valid:
        return RledError(f"unknown {kind} {word!r}; there are none to choose from")
    return RledError(f"unknown {kind} {word!r}; did you mean {nearest(word, valid)!r}?")


def missing_extra(purpose: str, extra: str) -> RledError:
    return RledError(f"{purpose} needs the '{extra}' extra; in rled's source folder, run: pip install '.[{extra}]'")
