"""Measures `guided` and the estimates on simulators that others built. docs/results.md reports the result.

Each trial adds its rows to a file, so a run resumes where it stopped.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from rled.envs.simulated.tables import REPORTING_SEEDS
from rled.files import write_text
from scripts.outside.trials import HALVES, Trial
from scripts.resuming import Row, measured

_KEYS = ["part", "env", "index"]
_PARTS = ("fits", "seeds", "estimates")


def measure(part: str, half: str, trial: Trial) -> list[Row]:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        rows = list(getattr(trial, part)())
    return [{"part": part, "half": half, "env": trial.env, "index": trial.index} | row for row in rows]


def shares(rows: pd.DataFrame) -> pd.DataFrame:
    """Each learner's mean share, `guided`'s least, and its range over the seeds of the fit."""
    by_task = ["half", "env"]
    table = rows[rows.part == "fits"].pivot_table("share", by_task, "learner", sort=False)
    table["least of guided"] = rows[rows.learner == "guided"].groupby(by_task).share.min()
    refits = rows[rows.learner.isin(["guided", "another seed"])].groupby([*by_task, "index"]).share
    table["range over seeds"] = refits.agg(np.ptp)[refits.size() > 1].groupby(by_task).max()
    table["seconds"] = rows[rows.learner == "guided"].groupby(by_task).seconds.median()
    return table.round(3)


def coverage(rows: pd.DataFrame) -> pd.DataFrame:
    """How often the gain's interval holds, and how often a policy is called better."""
    rows = rows[rows.part == "estimates"]
    is_better = 1.0 * (rows.verdict == "better")
    measures = pd.DataFrame(
        {
            "gain_covered": 1.0 * rows.gain.between(rows.gain_low, rows.gain_high),
            "better_with_half_the_teachers_gain": is_better.where(rows.gain >= rows.teachers_gain / 2),
            "better_with_no_gain": is_better.where(rows.gain <= 0),
        }
    )
    parts = [measures.groupby(rows[key], sort=False).mean() for key in ("half", "policy", "env")]
    return pd.concat(parts).rename_axis("rows").round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=2, help="for each task; seeds and estimates take the first")
    parser.add_argument("--halves", nargs="+", default=list(HALVES), choices=HALVES)
    parser.add_argument("--parts", nargs="+", default=_PARTS, choices=_PARTS)
    parser.add_argument("--seed", type=int, default=REPORTING_SEEDS[7], help="use one below 1000 to develop")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=Path("outputs/outside"))
    options = parser.parse_args()
    trials = {
        (part, env, index): partial(measure, part, half, Trial(env, index, options.seed))
        for part in options.parts
        for index in range(options.logs if part == "fits" else 1)
        for half in options.halves
        for env in HALVES[half]
    }
    table = measured(options.out / "trials.csv", _KEYS, trials, options.jobs)
    for part, name, summarise in ("fits", "shares", shares), ("estimates", "coverage", coverage):
        if (table.part == part).any():
            write_text(options.out / f"{name}.csv", summarise(table).to_csv())
            print(summarise(table).to_string())


if __name__ == "__main__":
    main()
