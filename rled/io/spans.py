"""Lengths of time as people type them: 24, 60d, 2 weeks, day."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from rled.errors import RledError

_DAYS = {
    "second": 1 / 86_400,
    "minute": 1 / 1440,
    "hour": 1 / 24,
    "day": 1,
    "week": 7,
    "month": 30.4375,
    "year": 365.25,
}
_SHORT = {"s": "second", "sec": "second", "min": "minute", "h": "hour", "hr": "hour", "d": "day", "w": "week"}
_SHORT |= {"wk": "week", "mo": "month", "y": "year", "yr": "year"}
_SPAN = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,30})?|\.[0-9]{1,30})? *([a-z]*)")


@dataclass(frozen=True)
class Span:
    """Without a `unit`, the `number` is in that of a column: in days, if the column holds dates."""

    number: float
    unit: str | None

    @classmethod
    def of(cls, text: str, flag: str) -> "Span":
        parts = _SPAN.fullmatch(text.strip().lower())
        word = parts[2] if parts else ""
        unit = _SHORT.get(word) or _SHORT.get(word.removesuffix("s"), word.removesuffix("s"))
        if not (parts and parts[0] and (unit in _DAYS or not word) and float(parts[1] or 1) > 0):
            raise RledError(
                f"{flag} {text}: expected a length of time above 0, such as 24, 60d or 2w; the units are s, min, h, d, "
                "w, mo and y"
            )
        return cls(float(parts[1] or 1), unit or None)

    @property
    def days(self) -> float:
        return self.number * _DAYS[self.unit or "day"]

    def in_unit_of(self, column: str, are_dates: bool, flag: str) -> float:
        """Plain numbers do not show their unit, so a span may name one only if the column's name has it too."""
        if are_dates:
            return self.days
        if self.unit and self.unit not in column.lower():
            raise RledError(f"{flag} {self}: {column!r} holds plain numbers, so give a plain number in their unit")
        return self.number

    def as_noun(self) -> str:
        return self.unit if self.unit and self.number == 1 else f"span of {self}"

    def __str__(self) -> str:
        return f"{self.number:g} {self.unit}{'s' * (self.number != 1)}" if self.unit else f"{self.number:g}"


def span_text(value: Any) -> str:
    return (
        f"{value / timedelta(days=1):.12f}".rstrip("0").rstrip(".") + "d"
        if isinstance(value, timedelta)
        else str(value)
    )
