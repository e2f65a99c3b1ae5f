"""From scores to a leaderboard, with the statistics of Agarwal et al. (2021).

A cell is an environment with one kind of data. A sweep's grids are named group/part, and a group's cells are judged
together. Losses have the shape (..., cells, runs), and every learner of a group has the same runs.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import trim_mean

from rled.arrays import Floats, Ints
from rled.errors import RledError
from rled.experiment.bootstrap import N_RESAMPLES
from rled.experiment.pairing import Paired
from rled.experiment.records import LABEL_COLUMNS, Label
from rled.experiment.summary import INDEX_COLUMNS, LEVEL, Contents
from rled.streams import stream

DEFAULT = "guided"
_CELL = [name for name in LABEL_COLUMNS if name != "algo"]
_TIE = 1e-9


def interquartile_mean(losses: Floats) -> Floats:
    return trim_mean(losses.reshape(*losses.shape[:-2], -1), 0.25, axis=-1)


def worst_tenth(losses: Floats) -> Floats:
    """The mean of each cell's worst tenth of runs, its conditional value at risk, averaged over the cells."""
    return np.sort(losses)[..., -max(1, losses.shape[-1] // 10) :].mean(axis=(-2, -1))


def improvement(gaps: Floats) -> Floats:
    """The chance that a gap in loss is below 0, with a tie as a half. Unlike Agarwal et al.'s, it is paired."""
    return ((gaps < -_TIE) + (np.abs(gaps) <= _TIE) / 2).mean(axis=(-2, -1))


@dataclass(frozen=True, eq=False)
class Group:
    """The `scores` of its fits, and each learner's `losses`."""

    name: str
    scores: pd.DataFrame
    losses: dict[str, Floats]

    @classmethod
    def of(cls, name: str, scores: pd.DataFrame) -> "Group":
        table = scores.pivot(index=[*_CELL, *INDEX_COLUMNS], columns="algo", values="loss")
        sizes = table.groupby(_CELL).size()
        if table.isna().any(axis=None) or sizes.nunique() > 1:
            raise RledError(f"the group {name!r} is unfinished: each learner needs as many fits in each cell")
        return cls(name, scores, {algo: table[algo].to_numpy().reshape(len(sizes), -1) for algo in table})

    def estimate(self, statistic: Callable[[Floats], Floats], losses: Floats) -> tuple[Floats, Floats, Floats]:
        """The statistic and its interval, from a bootstrap that is stratified: it redraws runs within each cell."""
        resampled = statistic(np.take_along_axis(losses[None], self._draws, axis=-1))
        low, high = np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
        return statistic(losses), low, high

    def profile(self, algo: str, thresholds: Floats) -> tuple[Floats, Floats, Floats]:
        """The share of runs whose loss is at most each threshold."""
        return self.estimate(lambda losses: (losses[..., None] <= thresholds).mean(axis=(-3, -2)), self.losses[algo])

    @cached_property
    def standings(self) -> pd.DataFrame:
        """A row a learner, the best first. `beats_guided` is the probability of improvement."""
        rows, seconds = [], self.scores.groupby("algo")["fit_seconds"].median()
        for algo, losses in self.losses.items():
            row: dict[str, Any] = {"group": self.name, "algo": algo}
            for name, statistic, values in (
                ("iqm", interquartile_mean, losses),
                ("worst_tenth", worst_tenth, losses),
                ("beats_guided", improvement, losses - self.losses[DEFAULT]),
            ):
                row |= zip(
                    (name, f"{name}_low", f"{name}_high"), map(float, self.estimate(statistic, values)), strict=True
                )
            rows.append(row | {"fit_seconds": seconds[algo]})
        return pd.DataFrame(rows).sort_values(["iqm", "worst_tenth"], ignore_index=True)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each learner in each cell. `gap` is its loss less guided's, so below 0 guided loses."""
        rows = []
        for values, fits in self.scores.groupby(_CELL):
            cell, table = (
                dict(zip(_CELL, values, strict=True)),
                fits.pivot(index=INDEX_COLUMNS, columns="algo", values="loss"),
            )
            for algo in table:
                paired = Paired.of(table[algo], table[DEFAULT], cell["seed"])
                own = {"n": paired.n, "loss": paired.first, "worst_tenth": worst_tenth(table[algo].to_numpy()[None])}
                gap = {
                    "guided": paired.second,
                    "gap": paired.difference,
                    "gap_low": paired.ci_low,
                    "gap_high": paired.ci_high,
                }
                rows.append({"group": self.name, **cell, "algo": algo, **own, **gap})
        return pd.DataFrame(rows)

    @cached_property
    def _draws(self) -> Ints:
        shape = self.losses[DEFAULT].shape
        return stream(int(self.scores["seed"].iloc[0]), "bootstrap").integers(shape[1], size=(N_RESAMPLES, *shape))


def groups_of(contents: Contents) -> list[Group]:
    """Those that `guided` has run in."""
    labels: dict[str, set[Label]] = defaultdict(set)
    for grid, members in contents.grids.items():
        labels[grid.partition("/")[0]] |= members
    scores = {name: contents.scores_of(members) for name, members in labels.items()}
    if groups := [Group.of(name, fits) for name, fits in scores.items() if (fits["algo"] == DEFAULT).any()]:
        return groups
    raise RledError(f"the store holds no sweep with results of {DEFAULT}; run `make leaderboard` first")
