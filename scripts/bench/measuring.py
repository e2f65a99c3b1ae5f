"""Timing two things in turn, and the rows of the table that come of it."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_LAUNCHER = Path(__file__).with_name("launcher.py")


@dataclass(frozen=True)
class Row:
    """A figure's `values`, one for each repeat, and the range that its median should be in."""

    work: str
    beside: str
    values: list[float]
    unit: str = "×"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def is_met(self) -> bool:
        median = statistics.median(self.values)
        return (self.at_least is None or median >= self.at_least) and (self.at_most is None or median <= self.at_most)


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turn(timers: Sequence[Callable[[], float]], repeats: int) -> list[list[float]]:
    """Each timer's readings. They take turns, so that a slow spell of the machine hits all of them."""
    rounds = [[timer() for timer in timers] for _ in range(repeats)]
    return [list(readings) for readings in zip(*rounds, strict=True)]


def ratio(
    work: str,
    beside: str,
    numerators: Sequence[float],
    denominators: Sequence[float],
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    note: str = "",
) -> Row:
    """The ratio of two times in each repeat."""
    values = [above / below for above, below in zip(numerators, denominators, strict=True)]
    detail = f"{duration(numerators)} / {duration(denominators)}" + (f"; {note}" if note else "")
    return Row(work, beside, values, "×", at_least, at_most, detail)


def duration(readings: Sequence[float]) -> str:
    seconds = statistics.median(readings)
    return f"{number(seconds * 1000)} ms" if seconds < 1 else f"{number(seconds)} s"


def number(value: float) -> str:
    """Three significant digits."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def cost_of(*arguments: object, env: dict[str, str] | None = None) -> Cost:
    """The time and the peak memory of `python ARGUMENTS` in a process of its own."""
    command = [sys.executable, _LAUNCHER, sys.executable, *map(str, arguments)]
    finished = subprocess.run(command, env=env, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(f"python {' '.join(map(str, arguments))} failed:\n{finished.stderr}")
    return Cost(*json.loads(finished.stdout))
