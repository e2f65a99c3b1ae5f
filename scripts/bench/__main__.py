"""Measure rled's speed and scale, and bring the manual's table up to date."""

import argparse
import compileall
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from rled.console import exit_status, say
from rled.errors import unknown
from rled.experiment import provenance
from rled.files import write_text
from scripts.bench import commands, cores, learners, long_tables, peers, pipeline, table, tables
from scripts.bench.measuring import Row

BENCHMARKS: dict[str, Callable[[bool, Path], Iterator[Row]]] = {
    "boosting": learners.boosting,
    "apid": learners.apid,
    "sample": learners.sample,
    "reproduce": pipeline.reproduce,
    "planning": peers.planning,
    "trees": peers.trees,
    "workers": pipeline.workers,
    "startup": commands.startup,
    "residual2": partial(commands.fit, "residual2", 10),
    "cores": cores.cores,
    "guided": partial(commands.fit, "guided", 30),
    "wide": tables.wide,
    "shipping": tables.shipping,
    "evaluate": commands.evaluate,
    "report": commands.report,
    "own_report": commands.own_report,
    "question": commands.question,
    "decide": commands.decide,
    "long": long_tables.long_tables,
    "csv": commands.read_csv,
    "garnet": pipeline.garnet,
    "store": pipeline.store,
}


def main(options: argparse.Namespace) -> int:
    for name in options.names:
        if name not in BENCHMARKS:
            raise unknown("benchmark", name, list(BENCHMARKS))
    compileall.compile_dir(provenance.PACKAGE, quiet=2)
    path, commit, n_failed = options.out / "results.json", provenance.commit(), 0
    for name in options.names or BENCHMARKS:
        say(f"{name} ...")
        try:
            result = _measure(name, options.quick, commit)
        except RuntimeError as error:
            say(f"error: {name}: {error}")
            n_failed += 1
            continue
        stored = table.read_results(path) | {name: result}
        results = {known: stored[known] for known in BENCHMARKS if known in stored}
        table.write_results(path, results)
        write_text(options.out / "results.md", table.markdown(results))
        if options.page:
            table.replace_table(options.page, table.markdown(results))
        print(*table.lines_of(name, result), sep="\n", flush=True)
    print(f"Files in {options.out}: results.json, results.md")
    return 1 if n_failed else 0


def _measure(name: str, quick: bool, commit: str | None) -> table.Result:
    load, started = os.getloadavg()[0], time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        rows = list(BENCHMARKS[name](quick, Path(folder)))
    return table.Result(rows, table.machine(), commit, load, time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m scripts.bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="small sizes and few repeats, to see that all of it runs")
    parser.add_argument("--out", type=Path, default=Path("outputs/bench"), help="the result folder (outputs/bench)")
    parser.add_argument("--page", type=Path, help="a Markdown file whose table between the markers is replaced")
    sys.exit(exit_status(lambda: main(parser.parse_args())))
