"""Leave out each part of guided's finite method in turn, and write how much the loss rises to ablation.csv.

This decides which parts stay, so it runs on the development tasks and seed.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from rled.algos.base import TABLES, Need
from rled.algos.guided.finite import fit_finite
from rled.algos.guided.parts import NO_PART, Part
from rled.envs.finite.everyday import Clinic, Drift, Inventory, Maze, Tickets
from rled.envs.finite.garnet import Garnet
from rled.envs.finite.highway import Highway
from rled.experiment.summary import mean_interval
from rled.experiment.tasks import Dataset, make_task
from rled.reporting.tables import write_csv
from rled.streams import stream

SEED = 1000
ENVIRONMENTS = (Garnet, Highway, Maze, Inventory, Tickets, Drift, Clinic)
NARROW = Dataset(5, 10, 0.0, 50, 20, "epsilon_greedy", 0.1)
CONDITIONS = {
    "noisy expert, random log": (Dataset(5, 10, 0.2, 50, 10), TABLES),
    "clean expert, narrow log": (NARROW, TABLES),
    "narrow log alone": (NARROW, Need.TRANSITIONS),
}


def measure(dataset: Dataset, given: Need, n_fits: int) -> pd.DataFrame:
    """The loss, with a row for each data set and a column for each part left out."""
    rows = {}
    for environment in ENVIRONMENTS:
        for index in range(n_fits):
            task = make_task(environment(), SEED, index)
            problem = task.problem(dataset, 0).limited_to(given)
            rows[environment.__name__.lower(), index] = {
                part.name or "nothing": task.loss(fit_finite(problem, stream(SEED, "fit", index), part).policy)
                for part in (NO_PART, *Part)
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename(columns=str.lower)


def summarise(losses: pd.DataFrame) -> pd.DataFrame:
    """The mean loss, its paired rise with an interval, and the mean loss on each task."""
    rises = losses.sub(losses["nothing"], axis=0)
    low, high = zip(
        *(mean_interval(rises[part].to_numpy(), np.arange(len(rises)), SEED) for part in rises), strict=True
    )
    table = pd.DataFrame({"loss": losses.mean(), "rise": rises.mean(), "rise_low": low, "rise_high": high})
    return table.join(losses.groupby(level=0, sort=False).mean().T)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("outputs/leaderboard"), help="the result folder")
    parser.add_argument("--fits", type=int, default=5, help="data sets for each task and condition (5)")
    options = parser.parse_args()
    tables = {}
    for condition, (dataset, given) in CONDITIONS.items():
        tables[condition] = summarise(measure(dataset, given, options.fits)).round(4)
        print(condition, tables[condition].to_string(), sep="\n", flush=True)
    write_csv(options.out / "ablation.csv", pd.concat(tables, names=["condition", "without"]).reset_index())
