"""How well estimates from logs hold against true values. docs/results.md reports the result."""

import argparse
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed, parallel_config

from rled.envs.simulated.tables import REPORTING_SEEDS
from rled.files import write_text
from scripts.calibration.measures import summarise
from scripts.calibration.trials import FAMILIES, trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20, help="in each family")
    parser.add_argument("--logs", type=int, default=10, help="for each task")
    parser.add_argument("--families", nargs="+", default=FAMILIES, choices=FAMILIES)
    parser.add_argument("--algo", default="guided")
    parser.add_argument("--seed", type=int, default=REPORTING_SEEDS[2], help="use one below 1000 to develop")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=Path("outputs/calibration"))
    options = parser.parse_args()
    jobs = [
        delayed(trials)(family, index, options.logs, options.algo, options.seed)
        for family in options.families
        for index in range(options.tasks)
    ]
    with parallel_config("loky", inner_max_num_threads=1):
        rows = pd.DataFrame([row for rows in Parallel(options.jobs, verbose=1)(jobs) for row in rows])
    summary = summarise(rows)
    write_text(options.out / "estimates.csv", rows.to_csv(index=False, float_format="%.6g"))
    write_text(options.out / "summary.csv", summary.to_csv(index_label="tasks"))
    print(summary.to_string())


if __name__ == "__main__":
    main()
