"""The commands for tables, each in a process of its own: start-up, and growth from 100,000 rows to a million."""

import gzip
import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pyarrow
from pyarrow import csv

import rled
from scripts.bench import synthetic
from scripts.bench.measuring import Cost, Row, cost_of, duration, in_turn, ratio, seconds_of

_N_DEMONSTRATIONS = 1000
_SMALL_LOG = 1000


class _Tables:
    """Files of the synthetic task, written when they are first asked for."""

    def __init__(self, folder: Path, n_columns: int = synthetic.N_COLUMNS) -> None:
        self.folder, self.demos, self.n_columns = folder, folder / "demos.parquet", n_columns
        synthetic.table(_N_DEMONSTRATIONS, seed=0, by_expert=True, n_columns=n_columns).to_parquet(self.demos)

    def log(self, n_rows: int, suffix: str = "parquet", seed: int = 1) -> Path:
        path = self.folder / f"log_{n_rows}_{seed}.{suffix}"
        if not path.exists():
            frame = synthetic.table(n_rows, seed, n_columns=self.n_columns)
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


def fit(algo: str, n_columns: int, quick: bool, folder: Path) -> Iterator[Row]:
    tables = _Tables(folder, n_columns)
    return _growth(f"`rled fit --algo {algo}` on {n_columns} state columns", partial(tables.fit, algo), quick)


def report(quick: bool, folder: Path) -> Iterator[Row]:
    tables = _Tables(folder)

    def run(n_rows: int) -> Cost:
        return tables.fit("residual2", n_rows, "--report", folder / "report.html")

    return _growth("`rled fit --algo residual2 --report`", run, quick)


def own_report(quick: bool, folder: Path) -> Iterator[Row]:
    """In one process, since start-up would hide the difference."""
    for env, n_rows in (
        [("campaign", 5000)] if quick else [("campaign", 5000), ("campaign", 100_000), ("pricing", 5000)]
    ):
        fit = partial(rled.fit, log=rled.sample(env, log_episodes=n_rows)["log"], quiet=True)
        timers = [partial(seconds_of, partial(fit, report=report)) for report in (folder / "report.html", None)]
        in_turn(timers, 1)
        work = f"Time of `fit` with a report, {n_rows:,} rows of `{env}`"
        yield ratio(work, "without one", *in_turn(timers, 1 if quick else 3), at_most=1.5)


def question(quick: bool, folder: Path) -> Iterator[Row]:
    """In one process, from a CSV file without probabilities, in which the actions follow the columns."""
    n_rows = 5000 if quick else 100_000
    for env, shape, rows_each in (("campaign", {}, 1), ("retention", {"horizon": 12, "gamma": 1}, 8)):
        log = rled.sample(env, log_episodes=n_rows // rows_each)["log"].drop(columns="action_probability")
        log.to_csv(folder / "log.csv", index=False)
        fit = partial(rled.fit, log=folder / "log.csv", quiet=True, **shape)
        timers = [
            partial(seconds_of, work) for work in (partial(_until_asked, fit), partial(fit, other_columns="before"))
        ]
        in_turn(timers, 1)
        work = f"Time until `fit` asks its question, {len(log):,} rows of `{env}`"
        yield ratio(work, "`fit`, once answered", *in_turn(timers, 1 if quick else 3), at_most=0.33)


def _until_asked(fit: Callable[[], object]) -> None:
    try:
        fit()
    except rled.AmbiguousTable:
        return
    raise AssertionError("no question was asked")


def evaluate(quick: bool, folder: Path) -> Iterator[Row]:
    tables = _Tables(folder)
    tables.fit("residual2", 20 * _SMALL_LOG)

    def run(n_rows: int) -> Cost:
        return _rled("evaluate", tables.policy("residual2", 20 * _SMALL_LOG), "--log", tables.log(n_rows, seed=2))

    return _growth("`rled evaluate --log`", run, quick)


def read_csv(quick: bool, folder: Path) -> Iterator[Row]:
    n_rows = 20_000 if quick else 1_000_000
    plain, packed = _Tables(folder).log(n_rows, "csv"), folder / "log.csv.gz"
    with plain.open("rb") as source, gzip.open(packed, "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)
    yield from _read_text(plain, f"a CSV log of {n_rows:,} rows × 25 columns", quick)
    yield from _read_text(packed, "the same log, packed by gzip", quick)


def _read_text(log: Path, words: str, quick: bool) -> Iterator[Row]:
    codes = (
        "import sys; from rled.io import reading; from rled.io.spec import Spec; spec = Spec(); "
        "reading.read_experience(reading.open_tables(None, sys.argv[1], spec), spec)",
        "import sys, pandas; pandas.read_csv(sys.argv[1])",
    )
    ours, theirs = zip(*([cost_of("-c", code, log) for code in codes] for _ in range(1 if quick else 7)), strict=True)
    seconds = [[cost.seconds for cost in costs] for costs in (ours, theirs)]
    yield ratio(f"Time to read and check {words}", "`pandas.read_csv`", *seconds, at_most=2.5)
    shares = [one.gigabytes / other.gigabytes for one, other in zip(ours, theirs, strict=True)]
    yield Row(
        "Its peak memory",
        "the same",
        shares,
        "×",
        at_most=1.5,
        detail=f"{ours[0].gigabytes:.2f} / {theirs[0].gigabytes:.2f} GB",
    )


def decide(quick: bool, folder: Path) -> Iterator[Row]:
    tables, n_rows = _Tables(folder), 20_000 if quick else 1_000_000
    tables.fit("guided", _SMALL_LOG)
    policy, log = tables.policy("guided", _SMALL_LOG), tables.log(n_rows)
    explained, plain = (_rled("predict", policy, log, *flags, "-o", folder / "a.csv") for flags in (["--explain"], []))
    work = f"Time of `rled predict --explain`, {n_rows:,} rows"
    yield ratio(work, "plain `predict`", [explained.seconds], [plain.seconds], at_most=5)
    yield Row("Its peak memory", "", [explained.gigabytes], " GB", at_most=1)
    cost = _rled("simplify", policy, "--log", log, "-o", folder / "rules.rled")
    work = f"Peak memory of `rled simplify`, {n_rows:,} rows"
    yield Row(work, "", [cost.gigabytes], " GB", at_most=3, detail=duration([cost.seconds]))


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
