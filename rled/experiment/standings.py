"""From scores to a leaderboard: each learner against `guided` on the same data sets.

A cell is an environment with an expert, clean or noisy, and a log, random or narrow.
"""

import numpy as np
import pandas as pd

from rled.errors import RledError
from rled.experiment.summary import INDEX_COLUMNS, mean_interval

DEFAULT = "guided"
CELL = ["env", "expert", "log"]
UNRANKED = ("mwal_known", "lpal", "projection")  # they are given the true dynamics
_DATA_SET = [*CELL, "seed", *INDEX_COLUMNS]


def standings(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each learner in each cell. `gap` is its loss less guided's, so guided loses where it is negative."""
    fits = scores.assign(
        expert=np.where(scores["expert_noise"] > 0, "noisy", "clean"),
        log=np.where(scores["params"].str.contains("behaviour=epsilon_greedy"), "narrow", "random"),
    )
    if fits.duplicated([*_DATA_SET, "algo"]).any():
        raise RledError("the store holds a learner twice in one cell, with other settings; use a new folder")
    defaults = fits.loc[fits["algo"] == DEFAULT, [*_DATA_SET, "loss"]]
    if defaults.empty:
        raise RledError(f"the store holds no results of {DEFAULT}")
    rows = []
    for names, paired in fits.merge(defaults, on=_DATA_SET, suffixes=("", "_default")).groupby([*CELL, "algo"]):
        gaps = (paired["loss"] - paired["loss_default"]).to_numpy()
        interval = mean_interval(gaps, paired["env_index"].to_numpy(), int(paired["seed"].iloc[0]))
        rows.append((*names, len(gaps), paired["loss"].mean(), gaps.mean(), *interval, paired["fit_seconds"].median()))
    table = pd.DataFrame(rows, columns=[*CELL, "algo", "n", "loss", "gap", "gap_low", "gap_high", "fit_seconds"])
    ranked = table[~table["algo"].isin(UNRANKED)]
    table["rank"] = ranked["loss"].round(9).groupby([ranked[name] for name in CELL]).rank()
    return table.sort_values([*CELL, "loss", "algo"], ignore_index=True)


def overall(table: pd.DataFrame) -> pd.DataFrame:
    """A row a learner, the best first. It wins or loses a cell where the gap's interval excludes 0."""
    by_algo = table.assign(wins=table["gap_high"] < -1e-9, losses=table["gap_low"] > 1e-9).groupby("algo")
    summary = by_algo.agg(
        cells=("loss", "size"),
        mean_rank=("rank", "mean"),
        median_loss=("loss", "median"),
        beats_guided=("wins", "sum"),
        loses_to_guided=("losses", "sum"),
        median_fit_seconds=("fit_seconds", "median"),
    )
    return summary.sort_values(["mean_rank", "median_loss"]).reset_index()


def best_rivals(table: pd.DataFrame) -> pd.DataFrame:
    """For each cell the row of its best ranked rival, with guided's loss and rank beside it."""
    rivals = table[(table["algo"] != DEFAULT) & table["rank"].notna()]
    own = table.loc[table["algo"] == DEFAULT, [*CELL, "loss", "rank"]]
    return rivals.loc[rivals.groupby(CELL)["loss"].idxmin()].merge(own, on=CELL, suffixes=("", "_guided"))
