"""The driving experiment's table and figures."""

from pathlib import Path

import numpy as np
import pandas as pd

from rled.arrays import Floats
from rled.envs.finite.driving import FEATURES
from rled.experiment.driving import DrivingResults
from rled.reporting.style import look_of, saved_figure
from rled.reporting.tables import write_csv

_TITLES = {"speed": "Speed", "collision": "No collision", "off_road": "On the road"}
_BARS = {  # a row of the table, with its label and the learner whose colour it takes
    "mwal": ("MWAL, known dynamics", "mwal_known"),
    "mwal_estimated": ("MWAL, counted dynamics", "mwal"),
    "lpal": ("LPAL", "lpal"),
    "projection": ("projection", "projection"),
}
_TEACHER_COLOR = "#888888"


def write_driving(results: DrivingResults, out: Path) -> pd.DataFrame:
    """Write the table of feature expectations and both figures, and return the table."""
    table = pd.DataFrame.from_dict(results.expectations, "index", columns=list(FEATURES)).rename_axis("method").round(4)
    write_csv(out / "feature_expectations.csv", table.reset_index())
    _draw_features(table, out / "features")
    _draw_weights(results.weights, out / "weights")
    return table


def _draw_features(table: pd.DataFrame, stem: Path) -> None:
    labels = ["teacher", *(label for label, _ in _BARS.values())]
    colors = [_TEACHER_COLOR, *(look_of(algo).color for _, algo in _BARS.values())]
    with saved_figure(stem, (7.5, 2.3)) as figure:
        panels = figure.subplots(1, len(FEATURES), sharey=True)
        for axes, feature in zip(panels, FEATURES, strict=True):
            values = table.loc[["teacher", *_BARS], feature]
            axes.bar_label(axes.barh(labels, values, 0.65, color=colors), fmt="%.2f", padding=3)
            axes.axvline(values["teacher"], color="black", linestyle=":", linewidth=0.9)
            axes.margins(x=0.2)
            axes.set_title(_TITLES[feature])
        panels[0].invert_yaxis()
        figure.supxlabel("Feature expectation (more is better; dotted: the teacher)", fontsize="medium")


def _draw_weights(weights: Floats, stem: Path) -> None:
    with saved_figure(stem, (4.8, 3.0)) as figure:
        axes = figure.subplots()
        for feature, column, linestyle in zip(FEATURES, weights.T, ("-", "--", "-."), strict=True):
            axes.plot(np.arange(len(column)) + 1, column, label=_TITLES[feature], linestyle=linestyle)
        axes.set(xlabel="Round", ylabel="Weight", ylim=(0, None))
        axes.set_title("Weight moves to where MWAL gains least on the teacher")
        axes.grid(axis="y")
        figure.legend(loc="outside lower center", ncols=3)
