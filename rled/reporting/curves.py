"""A sweep's figures: the criterion or its std against one size of the data, a line for each learner."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from rled.experiment.records import LABEL_COLUMNS, Figure
from rled.experiment.summary import LEVEL, Contents, std_interval, summarise
from rled.reporting.style import look_of, saved_figure

_AXIS_TITLES = {
    "expert_trajectories": "Expert trajectories, $L_E$",
    "expert_horizon": "Length of the expert's trajectories, $H_E$",
    "random_trajectories": "Random trajectories, $L_R$",
    "random_horizon": "Length of the random trajectories, $H_R$",
    "expert_noise": "Chance that the expert acts at random",
    "loss": "Criterion $T$ (lower is better)",
    "std": "Standard deviation of $T$",
}
_LOG_AXIS_RATIO = 15
_FILLS: Any = ("full", "left", "right", "bottom", "top")


def draw_curves(contents: Contents, out: Path) -> list[str]:
    """Draw every figure that has results, and return where they are."""
    drawn = False
    for name, spec in contents.figures.items():
        scores = contents.scores_of(contents.grids.get(spec.grid, set()))
        if len(scores):
            with saved_figure(out / "figures" / name, (4.8, 3.6)) as figure:
                _draw(figure.subplots(), _points(scores, spec), spec)
                figure.legend(loc="outside lower center", ncols=3, handlelength=3.2, columnspacing=1.4)
            drawn = True
    return ["figures/"] if drawn else []


def _points(scores: pd.DataFrame, spec: Figure) -> pd.DataFrame:
    points = summarise(scores)
    if spec.metric == "std":
        points[["ci_low", "ci_high"]] = [
            std_interval(fits["loss"].to_numpy(), fits["env_index"].to_numpy(), int(fits["seed"].iloc[0]))
            for _, fits in scores.groupby(LABEL_COLUMNS, sort=True)
        ]
    return points.sort_values(spec.x, kind="stable")


def _draw(axes: Axes, points: pd.DataFrame, spec: Figure) -> None:
    varying = [name for name in LABEL_COLUMNS if name not in ("algo", spec.x) and points[name].nunique() > 1]
    n_drawn: Counter[str] = Counter()
    for (algo, *values), line in points.groupby(["algo", *varying]):
        name, color, marker, linestyle = look_of(algo)
        if variant := n_drawn[algo]:  # the same learner with other settings
            linestyle = (0, (2 * variant, 2))
        n_drawn[algo] += 1
        details = [value if key == "params" else f"{key}={value}" for key, value in zip(varying, values, strict=True)]
        axes.fill_between(line[spec.x], line["ci_low"], line["ci_high"], color=color, alpha=0.18, linewidth=0)
        axes.plot(
            line[spec.x],
            line[spec.metric],
            label=" ".join([name, *details]).strip(),
            color=color,
            marker=marker,
            linestyle=linestyle,
            linewidth=1.3,
            markersize=5,
            markerfacecolor=color if variant else "white",
            markerfacecoloralt="white",
            fillstyle=_FILLS[(variant - 1) % len(_FILLS)] if variant else "full",
        )
    ticks = sorted(set(points[spec.x]))
    if ticks[0] > 0 and ticks[-1] / ticks[0] >= _LOG_AXIS_RATIO:
        axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    if spec.scale == "log" and points[spec.metric].min() > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
        axes.yaxis.set_major_formatter("{x:g}")
    else:
        axes.set_ylim(bottom=min(0.0, points[spec.metric].min()))
    axes.minorticks_off()
    axes.set_xlabel(_AXIS_TITLES[spec.x], parse_math=True)
    axes.set_ylabel(_AXIS_TITLES[spec.metric], parse_math=True)
    axes.set_title(f"{spec.title} (bands: {LEVEL:.0%} intervals)".strip())
    axes.grid(axis="y")
