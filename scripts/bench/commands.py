"""The commands for tables, each in a process of its own: start-up, and growth from 100,000 rows to a million."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pyarrow
from pyarrow import csv

from scripts.bench import synthetic
from scripts.bench.measuring import Cost, Row, cost_of, duration, in_turn, ratio

_N_DEMONSTRATIONS = 1000
_SMALL_LOG = 1000


class _Tables:
    """Files of the synthetic task, written when they are first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.demos = folder, folder / "demos.parquet"
        synthetic.table(_N_DEMONSTRATIONS, seed=0, by_expert=True).to_parquet(self.demos)

    def log(self, n_rows: int, suffix: str = "parquet", seed: int = 1) -> Path:
        path = self.folder / f"log_{n_rows}_{seed}.{suffix}"
        if not path.exists():
            frame = synthetic.table(n_rows, seed)
            frame.to_parquet(path) if suffix == "parquet" else csv.write_csv(pyarrow.table(frame), path)
        return path

    def policy(self, algo: str, n_rows: int) -> Path:
        return self.folder / f"{algo}_{n_rows}.rled"

    def fit(self, algo: str, n_rows: int, *flags: object, env: dict[str, str] | None = None) -> Cost:
        tables = ("--demos", self.demos, "--log", self.log(n_rows))
        return _rled("fit", *tables, "--algo", algo, "-o", self.policy(algo, n_rows), *flags, env=env)


def startup(quick: bool, folder: Path) -> Iterator[Row]:
    tables, n_rows = _Tables(folder), 100_000 if quick else 1_000_000

    def fit_on_cache(name: str) -> float:
        return tables.fit("residual2", _SMALL_LOG, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / name)}).seconds

    extra = [fit_on_cache(f"cache{i}") - fit_on_cache(f"cache{i}") for i in range(1 if quick else 2)]
    yield Row("Compile time in the first `rled fit --algo residual2`", "the second, which finds it cached", extra, " s")

    tables.fit("residual2", n_rows // 10)

    def predict(count: int) -> float:
        policy = tables.policy("residual2", n_rows // 10)
        return _rled("predict", policy, tables.log(count), "-o", folder / "actions.csv").seconds

    def bare_import() -> float:
        return cost_of("-c", "import pandas").seconds

    predict(synthetic.HORIZON)
    short, bare, long = in_turn(
        [partial(predict, synthetic.HORIZON), bare_import, partial(predict, n_rows)], 1 if quick else 3
    )
    yield ratio(f"Start-up: `rled predict` on {synthetic.HORIZON} rows", "`python -c 'import pandas'`", short, bare)
    rates = [n_rows / seconds for seconds in long]
    yield Row(
        f"`rled predict` on {n_rows:,} rows, Parquet to CSV, with start-up", "", rates, " rows/s", detail=duration(long)
    )


def fit(algo: str, quick: bool, folder: Path) -> Iterator[Row]:
    tables = _Tables(folder)
    return _growth(f"`rled fit --algo {algo}` from Parquet", partial(tables.fit, algo), quick)


def report(quick: bool, folder: Path) -> Iterator[Row]:
    tables = _Tables(folder)

    def run(n_rows: int) -> Cost:
        return tables.fit("residual2", n_rows, "--report", folder / "report.html")

    return _growth("`rled fit --algo residual2 --report`", run, quick)


def evaluate(quick: bool, folder: Path) -> Iterator[Row]:
    tables = _Tables(folder)
    tables.fit("residual2", 20 * _SMALL_LOG)

    def run(n_rows: int) -> Cost:
        return _rled("evaluate", tables.policy("residual2", 20 * _SMALL_LOG), "--log", tables.log(n_rows, seed=2))

    return _growth("`rled evaluate --log`", run, quick)


def read_csv(quick: bool, folder: Path) -> Iterator[Row]:
    """`classif` learns from the demonstrations alone, so the log is only read and checked."""
    tables = _Tables(folder)

    def run(n_rows: int) -> Cost:
        log = tables.log(n_rows, "csv")
        return _rled("fit", "--demos", tables.demos, "--log", log, "--algo", "classif", "-o", folder / "policy.rled")

    return _growth("reading and checking a CSV log", run, quick)


def _growth(work: str, run: Callable[[int], Cost], quick: bool) -> Iterator[Row]:
    """The large table is run once, between two runs of the small one, which give the spread."""
    n_rows = 20_000 if quick else 1_000_000
    run(_SMALL_LOG)
    before, large, after = run(n_rows // 10), run(n_rows), run(n_rows // 10)
    small = [before.seconds, after.seconds]
    yield ratio(f"Time of {work}, {n_rows:,} rows", f"{n_rows // 10:,} rows", [large.seconds] * 2, small, at_most=13)
    yield Row("Its peak memory", "", [large.gigabytes], " GB", at_most=3)


def _rled(*arguments: object, env: dict[str, str] | None = None) -> Cost:
    return cost_of("-m", "rled", *arguments, env=env)
