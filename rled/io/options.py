"""What a user can say about their tables: the flags of the commands, and the keywords of the functions."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rled.errors import RledError, unknown

USUAL_NAMES = {
    "action": ("action", "actions"),
    "reward": ("reward", "rewards"),
    "episode": ("episode", "episode_id", "episodes"),
    "step": ("step", "timestep", "steps"),
    "terminated": ("terminated", "terminal", "done", "terminations", "terminals", "dones"),
    "truncated": ("truncated", "timeout", "truncations", "timeouts"),
    "action_probability": ("action_probability", "action_prob"),
    "allowed_actions": ("allowed_actions",),
}
"""For each role that one column plays, the names under which it is found without a flag."""

SPELLING = ("separator", "decimal", "encoding", "date_format", "drop_invalid")
"""The options that belong to one file, and that a policy therefore does not remember."""


def _option(default: Any, meaning: str, metavar: str = "COLUMN") -> Any:
    return field(default=default, metadata={"help": meaning, "metavar": metavar})


@dataclass(frozen=True)
class TableOptions:
    state: tuple[str, ...] = _option((), "the state columns; by default those with a next_ twin, else all the rest")
    next_state: tuple[str, ...] = _option((), "the next state's columns, in the order of --state")
    action: str | None = _option(None, "the action taken")
    reward: str | None = _option(None, "the reward that followed the action")
    episode: str | None = _option(None, "what the rows of one episode share, such as a customer's number")
    step: str | None = _option(None, "a number or a date that orders an episode's rows")
    terminated: str | None = _option(None, "marks the rows after which nothing follows")
    truncated: str | None = _option(None, "marks the rows at which only the record stops")
    action_probability: str | None = _option(None, "the chance that the logged action had")
    allowed_actions: str | None = _option(None, "the actions on offer, joined by |")
    expert: str | None = _option(None, "marks the demonstrations in a file that holds both kinds", "COLUMN[=VALUE]")
    categorical: tuple[str, ...] = _option((), "columns whose numbers are only names")
    ignore: tuple[str, ...] = _option((), "columns to leave out")
    exact_labels: bool = _option(False, "keep apart labels that differ only in letter case or trailing zeros")
    separator: str | None = _option(None, "the character between cells; by default the header shows it", "CHAR")
    decimal: str | None = _option(None, "the decimal mark, . or , for numbers such as 1,234", "MARK")
    encoding: str | None = _option(None, "of text files, if not UTF-8; such as cp1252 or utf-16", "NAME")
    date_format: str | None = _option(None, "of a step column of dates, such as %d/%m/%Y", "FORMAT")
    drop_invalid: bool = _option(False, "leave out and count the rows with a bad value, instead of stopping")

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "TableOptions":
        """Lists of columns may come as one string with commas, and a column of an array as its number."""
        defaults = {option.name: option.default for option in dataclasses.fields(cls)}
        values: dict[str, Any] = {}
        for name, value in keywords.items():
            if name not in defaults:
                raise unknown("keyword", name, defaults)
            if value is not None:
                values[name] = (
                    names_in(value) if defaults[name] == () else value if defaults[name] is False else str(value)
                )
        return cls(**values)

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise RledError(f"--separator must be one character or 'tab', not {self.separator!r}")
        if self.decimal not in (None, ".", ","):
            raise RledError(f"--decimal must be . or , and not {self.decimal!r}")
        if self.next_state and len(self.next_state) != len(self.state):
            raise RledError("--next-state must name one column for each column of --state, in the same order")

    def worth_remembering(self) -> dict[str, Any]:
        return {name: value for name, value in dataclasses.asdict(self).items() if value and name not in SPELLING}


def names_in(value: Any) -> tuple[str, ...]:
    parts = map(str, value) if isinstance(value, Iterable) and not isinstance(value, str) else str(value).split(",")
    return tuple(part.strip() for part in parts if part.strip())


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
