"""Rank each rival's settings in the store that `sweep=tuning` filled, and write tuning.csv.

The criterion is the geometric mean over tasks of the mean loss, so that no task's scale dominates.
"""

import argparse
import sys
from pathlib import Path

from scipy.stats import gmean

from rled.console import exit_status
from rled.experiment.store import Store
from rled.experiment.summary import read_contents
from rled.reporting.tables import write_csv


def main(out: Path) -> None:
    by_task = read_contents(Store.existing(out)).scores.groupby(["algo", "params", "env"])["loss"].mean()
    table = by_task.groupby(["algo", "params"]).agg(gmean).reset_index().sort_values(["algo", "loss"])
    write_csv(out / "tuning.csv", table.round(4))
    defaults = table[table["params"] == ""].set_index("algo")["loss"].rename("with the defaults")
    print(table.drop_duplicates("algo").join(defaults, on="algo").to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the run's result folder")
    sys.exit(exit_status(lambda: main(parser.parse_args().out)))
