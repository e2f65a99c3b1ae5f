"""The commands on a trial of 50,000,000 rows, each in a process of its own."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import rled
from scripts.bench.measuring import Row, cost_of, duration

_ROWS_AT_ONCE = 1_000_000


def _rows(number: int) -> pa.Table:
    """Calling earns x − 0.2, and a coin decides who is called."""
    rng = np.random.default_rng(number)
    x, tenure, noise = rng.normal(size=(3, _ROWS_AT_ONCE))
    is_called = rng.random(_ROWS_AT_ONCE) < 0.5
    return pa.table(
        {
            "order_id": number * _ROWS_AT_ONCE + np.arange(_ROWS_AT_ONCE),
            "x": x.round(3),
            "tenure": tenure.round(2),
            "region": pa.array(["north", "south", "west"]).take(rng.integers(3, size=_ROWS_AT_ONCE)),
            "action": pa.array(["wait", "call"]).take(is_called.astype(int)),
            "reward": (is_called * (x - 0.2) + tenure + noise).round(3),
        }
    )


def long_tables(quick: bool, folder: Path) -> Iterator[Row]:
    n_millions, schema = 3 if quick else 50, _rows(0).schema
    typed, text, policy, actions = (folder / name for name in ("log.parquet", "log.csv", "p.rled", "actions.csv"))
    with parquet.ParquetWriter(typed, schema) as as_parquet, csv.CSVWriter(text, schema) as as_csv:
        for rows in map(_rows, range(n_millions)):
            as_parquet.write_table(rows)
            as_csv.write_table(rows)
    rled.fit(log=_rows(n_millions)[:5000], output=policy, quiet=True)
    commands = {
        "`rled fit`, Parquet": (3, "fit", "--log", typed, "-o", folder / "long.rled"),
        "`rled evaluate` on every row, Parquet": (3, "evaluate", "--always", "call", "--log", typed),
        "`rled predict`, CSV": (1, "predict", policy, text, "--keep", "order_id", "-o", actions),
        "`rled predict --limit`, Parquet": (1, "predict", policy, typed, "--limit", "call=10%", "-o", actions),
    }
    for words, (most, *arguments) in commands.items():
        cost = cost_of("-m", "rled", *arguments)
        work = f"Peak memory of {words}, {n_millions * _ROWS_AT_ONCE:,} rows × 6 columns"
        yield Row(work, "", [cost.gigabytes], " GB", at_most=most, detail=duration([cost.seconds]))
