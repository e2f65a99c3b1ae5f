"""What a user can say about their tables: the flags of the commands, and the keywords of the functions."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rled.errors import RledError, unknown

COUNTED_COLUMN = "decision_number"
"""Counts from 1, in place of a step column that holds dates or a calendar's numbers, or is not there."""

USUAL_NAMES = {
    "action": ("action", "actions"),
    "reward": ("reward", "rewards"),
    "episode": ("episode", "episode_id", "episodes"),
    "step": ("step", "timestep", "steps", COUNTED_COLUMN),
    "terminated": ("terminated", "terminal", "done", "terminations", "terminals", "dones"),
    "truncated": ("truncated", "timeout", "truncations", "timeouts"),
    "action_probability": ("action_probability", "action_prob"),
    "allowed_actions": ("allowed_actions",),
    "weight": (),
    "count": (),
}
"""For each role that one column plays, the names under which it is found without a flag."""

OBSERVATION_NAMES = ("obs", "observation", "observations", "state", "states")

SPELLING = ("separator", "decimal", "encoding", "date_format", "drop_invalid")
"""The options that belong to one file, and that a policy therefore does not remember."""


StageColumns = tuple[tuple[str, ...], str]
"""The columns that become known before one decision, and the column of its action."""

Amounts = tuple[tuple[Any, Any], ...]
"""Actions or columns, each with a number or a word."""

MAX_HORIZON = 10_000_000
ALIASES = {"minimize": "minimise"}


def names_in(value: Any) -> tuple[str, ...]:
    parts = map(str, value) if isinstance(value, Iterable) and not isinstance(value, str) else str(value).split(",")
    return tuple(part.strip() for part in parts if part.strip())


def _stages_in(value: Any) -> tuple[StageColumns, ...]:
    stages = []
    for stage in [value] if isinstance(value, str) or not isinstance(value, Iterable) else value:
        parts = stage.rsplit(":", 1) if isinstance(stage, str) else stage
        if not (isinstance(parts, list | tuple) and len(parts) == 2 and len(names_in(parts[1])) == 1):
            raise RledError(f"--stage {stage}: expected its columns and then its one action, as in age,score:drug")
        stages.append((names_in(parts[0]), names_in(parts[1])[0]))
    return tuple(stages)


def amounts_in(value: Any, name: str = "--charge") -> Amounts:
    """From a mapping, from pairs, or from texts such as call=5."""
    items = value.items() if isinstance(value, Mapping) else [value] if isinstance(value, str) else value
    amounts: dict[Any, Any] = {}
    for item in items if isinstance(items, Iterable) else [items]:
        pair = item.rsplit("=", 1) if isinstance(item, str) else item
        if not (isinstance(pair, list | tuple) and len(pair) == 2) or pair[0] in amounts or "" in pair:
            raise RledError(f"{name} {item}: expected each one once with its amount, as in {name} NAME=5")
        amounts[pair[0]] = pair[1]
    return tuple(amounts.items())


def _joined(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _by_column(value: Any) -> Amounts:
    """A setting for all the amounts, under the key "", or some for single columns."""
    items = list(value.items()) if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else [value]
    if not any(isinstance(item, list | tuple) or set(str(item)) & set("=,") for item in items):
        items = [_joined(items)]
    pairs = [item if isinstance(item, list | tuple) else str(item).rpartition("=")[::2] for item in items]
    return tuple((str(pair[0]), _joined(pair[-1])) for pair in pairs)


def _horizon_in(value: Any) -> int:
    if not (str(value).isdecimal() and 1 <= int(value) <= MAX_HORIZON):
        raise RledError(f"--horizon must be a whole number from 1 to {MAX_HORIZON:,}, not {value!r}")
    return int(value)


def _option(default: Any, meaning: str, metavar: str = "COLUMN", parse: Callable[[Any], Any] | None = None) -> Any:
    parse = parse or (names_in if default == () else bool if default is False else str)
    return field(default=default, metadata={"help": meaning, "metavar": metavar, "parse": parse})


@dataclass(frozen=True)
class Spec:
    state: tuple[str, ...] = _option((), "the state columns; by default those with a next_ twin, else all the rest")
    next_state: tuple[str, ...] = _option((), "the next state's columns, in the order of --state")
    action: str | None = _option(None, "the action taken: labels or amounts, in up to four columns", "A,B", _joined)
    action_step: tuple[tuple[Any, Any], ...] = _option((), "amounts are multiples of this", "[COLUMN=]STEP", _by_column)
    action_range: tuple[tuple[Any, Any], ...] = _option(
        (), "the least and the most amount", "[COLUMN=]LOW,HIGH", _by_column
    )
    reward: str | None = _option(None, "the reward that followed the action")
    reward_for: str | None = _option(
        None, "what a row's reward is for: its own decision, the one before, or the episode", "row|previous|episode"
    )
    minimise: bool = _option(False, "the reward column is a cost")
    charges: tuple[tuple[Any, Any], ...] = _option(
        (), "taken off the reward for an action: a number or a column", "LABEL=AMOUNT", amounts_in
    )
    outcome: tuple[str, ...] = _option((), "further outcomes, which are estimated and never read")
    episode: str | None = _option(None, "what the rows of one episode share, such as a customer's number")
    step: str | None = _option(None, "a number or a date that orders an episode's rows")
    horizon: int | None = _option(None, "the most decisions in an episode; nothing counts after", "N", _horizon_in)
    stages: tuple[StageColumns, ...] = _option(
        (), "for wide rows, once for each decision: what became known before it", "COLUMNS:ACTION", _stages_in
    )
    terminated: str | None = _option(None, "marks the rows after which nothing follows")
    truncated: str | None = _option(None, "marks the rows at which only the record stops")
    last_row: str | None = _option(
        None, "with no end column: whether an episode ends at its last row, or only its record", "terminated|truncated"
    )
    action_probability: str | None = _option(None, "the chance that the logged action had")
    allowed_actions: str | None = _option(None, "the actions on offer, joined by |")
    allowed_flags: bool = _option(False, "with the actions 0 and 1, an allowed 0|1 is two flags and not two labels")
    adjust: tuple[str, ...] = _option((), "known before the decision: adjusted for, but never read by the policy")
    unit: str | None = _option(None, "rows or episodes that share its value are dependent, as one customer's are")
    weight: str | None = _option(None, "the sampling weight of a row's episode")
    count: str | None = _option(None, "how many identical episodes a row stands for")
    expert: str | None = _option(None, "marks the demonstrations in a file that holds both kinds", "COLUMN[=VALUE]")
    categorical: tuple[str, ...] = _option((), "columns whose numbers are only names")
    ignore: tuple[str, ...] = _option((), "columns to leave out")
    states: str | None = _option(None, "whether states recur; by default the table shows it", "finite|continuous")
    exact_labels: bool = _option(False, "keep apart labels that differ only in letter case or trailing zeros")
    separator: str | None = _option(None, "the character between cells; by default the header shows it", "CHAR")
    decimal: str | None = _option(None, "the decimal mark, . or , for numbers such as 1,234", "MARK")
    encoding: str | None = _option(None, "of text files, if not UTF-8; such as cp1252 or utf-16", "NAME")
    date_format: str | None = _option(None, "of the columns of dates, such as %d/%m/%Y", "FORMAT")
    drop_invalid: bool = _option(False, "leave out and count the rows with a bad value, instead of stopping")

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Spec":
        """Lists of columns may come as one string with commas, and a column of an array as its number."""
        parsers = {option.name: option.metadata["parse"] for option in dataclasses.fields(cls)}
        values: dict[str, Any] = {}
        for keyword, value in keywords.items():
            name = ALIASES.get(keyword, keyword)
            if name not in parsers:
                raise unknown("keyword", name, parsers)
            if value is not None:
                values[name] = parsers[name](value)
        return cls(**values)

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise RledError(f"--separator must be one ASCII character or 'tab', not {self.separator!r}")
        if self.decimal not in (None, ".", ","):
            raise RledError(f"--decimal must be . or , and not {self.decimal!r}")
        if self.states not in (None, "finite", "continuous"):
            raise RledError(f"--states must be finite or continuous, not {self.states!r}; --state names the columns")
        for name in ("reward_for", "last_row"):
            choices = self.__dataclass_fields__[name].metadata["metavar"].split("|")
            if getattr(self, name) not in (None, *choices):
                raise RledError(f"{flag(name)} must be {' or '.join(choices)}, not {getattr(self, name)!r}")
        try:
            b" ".decode(self.encoding or "utf-8", "ignore")
        except (LookupError, ValueError):
            raise RledError(f"--encoding: there is no text encoding called {self.encoding!r}") from None
        if self.next_state and len(self.next_state) != len(self.state):
            raise RledError("--next-state must name one column for each column of --state, in the same order")

    @property
    def header_names(self) -> list[str]:
        """Names by which a table's header can be told from a title above it."""
        actions = [
            *USUAL_NAMES["action"],
            *filter(None, [self.action]),
            *names_in(self.action or ""),
            *(action for _, action in self.stages),
        ]
        return [*actions, *self.state]

    def as_keywords(self) -> dict[str, Any]:
        return {name: value for name, value in dataclasses.asdict(self).items() if value}

    def worth_remembering(self) -> dict[str, Any]:
        return {name: value for name, value in self.as_keywords().items() if name not in SPELLING}


def flag(option: str) -> str:
    return "--" + {"stages": "stage", "charges": "charge"}.get(option, option).replace("_", "-")
