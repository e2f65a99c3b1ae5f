"""The stored results, and the table that the manual shows of them."""

import os
import platform
import statistics
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import msgspec

from rled.files import write_text
from scripts.bench.measuring import Row, number

START, END = "<!-- bench:start -->", "<!-- bench:end -->"
_PACKAGES = ("numpy", "numba", "scikit-learn", "clarabel", "quantecon", "lightgbm")


@dataclass(frozen=True)
class Result:
    """One benchmark's rows, with the `load` average before it and the `seconds` that it took."""

    rows: list[Row]
    machine: str
    commit: str | None
    load: float
    seconds: float


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    processor = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    packages = ", ".join(f"{name} {metadata.version(name)}" for name in _PACKAGES)
    hardware = f"{processor}, {os.cpu_count()} cores, {gigabytes:.0f} GB"
    return f"{hardware}; {platform.system()}, Python {platform.python_version()}, {packages}"


def read_results(path: Path) -> dict[str, Result]:
    return msgspec.json.decode(path.read_bytes(), type=dict[str, Result]) if path.exists() else {}


def write_results(path: Path, results: dict[str, Result]) -> None:
    write_text(path, msgspec.json.format(msgspec.json.encode(results), indent=1).decode() + "\n")


def markdown(results: dict[str, Result]) -> str:
    lines = ["| Benchmark | Work | Beside | Median (range) | Target | Times and notes |", "| --- " * 6 + "|"]
    lines += [line for name, result in results.items() for line in lines_of(name, result)]
    machines = " and ".join(sorted({result.machine for result in results.values()}))
    minutes = sum(result.seconds for result in results.values()) / 60
    load = max(result.load for result in results.values())
    return "\n".join(
        [*lines, "", f"Measured in {minutes:.0f} minutes, at a load average of up to {load:.1f}, on {machines}.", ""]
    )


def lines_of(name: str, result: Result) -> list[str]:
    return [
        f"| `{name}` | {row.work} | {row.beside} | {_figure(row)} | {_target(row)} | {row.detail} |"
        for row in result.rows
    ]


def replace_table(page: Path, table: str) -> None:
    before, rest = page.read_text(encoding="utf-8").split(START)
    write_text(page, f"{before}{START}\n{table}{END}{rest.split(END)[1]}")


def _figure(row: Row) -> str:
    spread = f" ({number(min(row.values))} to {number(max(row.values))})" if len(row.values) > 1 else ""
    return f"{number(statistics.median(row.values))}{row.unit}{spread}"


def _target(row: Row) -> str:
    if row.at_least is None and row.at_most is None:
        return ""
    bound = f"≥ {row.at_least:g}" if row.at_least is not None else f"≤ {row.at_most:g}"
    return f"{bound}: {'met' if row.is_met else '**missed**'}"
