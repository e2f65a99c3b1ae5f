"""The time and the memory of `rled fit` on a long table of events, and on a tenth of both tables."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from rled.files import write_text
from scripts.bench.measuring import Cost, cost_of

_EVENTS_A_DECISION = 10
_FIRST_DAY = np.datetime64("2029-01-01T00:00:00")
_DAY = 86_400


def write_tables(folder: Path, n_decisions: int) -> None:
    """A CSV file each, with ids as text and times to the second. `plain.csv` has the same decisions, with a reward."""
    rng = np.random.default_rng(0)
    ids, seconds = (
        pa.array(np.char.add("C", np.arange(n_decisions).astype(str))),
        rng.integers(120 * _DAY, size=n_decisions),
    )
    log = {
        "customer": ids,
        "at": _FIRST_DAY + seconds,
        "action": np.array(["a", "b"])[rng.integers(2, size=n_decisions)],
    }
    log |= {f"x{i}": rng.normal(size=n_decisions).round(3) for i in range(5)}
    buyers = rng.integers(n_decisions, size=_EVENTS_A_DECISION * n_decisions)
    later = seconds[buyers] + rng.integers(np.minimum(120 * _DAY - seconds[buyers], 45 * _DAY))
    events = {"customer": ids.take(buyers), "at": _FIRST_DAY + later, "margin": rng.gamma(4, 5, len(buyers)).round(2)}
    for name, columns in (
        ("log", log),
        ("events", events),
        ("plain", log | {"margin": np.bincount(buyers, events["margin"], n_decisions)}),
    ):
        csv.write_csv(pa.table(columns), folder / f"{name}.csv")


def costs_of(n_decisions: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_tables(folder, n_decisions)
        fit = [
            "-m",
            "rled",
            "fit",
            "--unit",
            "customer",
            "--time",
            "at",
            "--reward",
            "margin",
            "--other-columns",
            "before",
        ]
        fit += ["-o", str(folder / "policy.rled")]
        return {
            "events": cost_of(*fit, "--log", folder / "log.csv", "--events", folder / "events.csv", "--within", "30d"),
            "plain": cost_of(*fit, "--log", folder / "plain.csv", "--complete"),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--out", type=Path, default=Path("outputs/times"))
    options = parser.parse_args()
    rows = [
        {"decisions": count, "rewards": name} | cost._asdict()
        for count in (options.decisions // 10, options.decisions)
        for name, cost in costs_of(count).items()
    ]
    write_text(options.out / "size.csv", pd.DataFrame(rows).round(2).to_csv(index=False))
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
