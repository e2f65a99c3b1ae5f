"""Measures rled on outcomes that take time. docs/results.md reports the result. A run resumes where it stopped.

The part `rivals` needs R with grf, in an environment of its own:

    micromamba create -p ../grf -c conda-forge r-grf
    python -m scripts.times --parts rivals --rscript ../grf/bin/Rscript
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from rled.files import write_text
from scripts.resuming import Row, measured
from scripts.times.tasks import TASKS
from scripts.times.trials import Trial

_KINDS = {"intervals": list(TASKS), "rivals": ["weibull", "dropout", "contract"], "questions": ["finished"]}
_LOGS = {"intervals": 60, "rivals": 24, "questions": 600}


def measure(part: str, trial: Trial) -> list[Row]:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        return [{"part": part, "kind": trial.kind, "index": trial.index} | row for row in getattr(trial, part)()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", default=["intervals", "questions"], choices=_KINDS)
    parser.add_argument("--kinds", nargs="+", default=[*TASKS, "finished"])
    parser.add_argument("--logs", type=int, help="for each kind of task")
    parser.add_argument("--seed", type=int, default=1028, help="use one below 1000 to develop")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=Path("outputs/times"))
    options = parser.parse_args()
    trials = {
        (part, kind, index): partial(measure, part, Trial(kind, index, options.seed, options.rscript))
        for part in options.parts
        for index in range(options.logs or _LOGS[part])
        for kind in _KINDS[part]
        if kind in options.kinds
    }
    table = measured(options.out / "trials.csv", ["part", "kind", "index"], trials, options.jobs)
    for part in options.parts:
        rows = table[table.part == part].drop(columns=["part", "index"]).dropna(axis=1, how="all")
        summary = rows.groupby(["kind", "method"], sort=False).mean().round(3)
        write_text(options.out / f"{part}.csv", summary.to_csv())
        print(summary.to_string(), rows.drop(columns="kind").groupby("method").mean().round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
