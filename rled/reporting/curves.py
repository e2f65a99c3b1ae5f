"""A sweep's figures: the criterion or its std against one setting, with a line for each learner."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from rled.console import say
from rled.experiment.records import LABEL_COLUMNS, Figure, Label, spelled
from rled.experiment.summary import LEVEL, Contents, key_of, std_interval, summarise
from rled.reporting.style import look_of, saved_figure

_AXIS_TITLES = {
    "dataset.expert_trajectories": "Expert trajectories, $L_E$",
    "dataset.expert_horizon": "Length of the expert's trajectories, $H_E$",
    "dataset.random_trajectories": "Random trajectories, $L_R$",
    "dataset.random_horizon": "Length of the random trajectories, $H_R$",
    "dataset.expert_noise": "Chance that the expert acts at random",
    "dataset.teacher": "Teacher",
    "loss": "Criterion $T$ (lower is better)",
    "std": "Standard deviation of $T$",
}
_LOG_AXIS_RATIO = 15
_FILLS: Any = ("full", "left", "right", "bottom", "top")
_MAX_LINES, _MAX_PANELS, _PANELS_A_ROW, _MAX_TICKS = 24, 12, 3, 10
_LEGEND_CHARACTERS = 50


def draw_curves(contents: Contents, out: Path) -> list[str]:
    """Draw every figure that has results, with a panel for each environment, and return where they are."""
    drawn = False
    for name, spec in contents.figures.items():
        labels = {
            each for each in contents.grids.get(spec.grid, ()) if key_of(spec.x) in contents.settings.get(each, ())
        }
        if not labels:
            continue
        points = _points(contents, labels, spec)
        lines, panels = sorted(set(zip(points["algo"], points["details"], strict=True))), points.groupby("env")
        if len(lines) > _MAX_LINES or len(panels) > _MAX_PANELS:
            say(f"the figure {name} is left out, as it would have {len(lines)} lines and {len(panels)} panels")
            continue
        looks, n_columns = _looks(lines), min(len(panels), _PANELS_A_ROW)
        n_rows, longest = -(-len(panels) // n_columns), max(len(look["label"]) for look in looks.values())
        across = max(1, min(3 * n_columns, _LEGEND_CHARACTERS * n_columns // (longest + 4)))
        with saved_figure(
            out / "figures" / name, (4.8 * n_columns, 3.2 * n_rows + 0.2 * -(-len(lines) // across))
        ) as figure:
            for number, (env, part) in enumerate(panels, start=1):
                axes = figure.add_subplot(n_rows, n_columns, number)
                _draw(axes, part, spec, looks)
                title = f"{spec.title} {env if len(panels) > 1 or not spec.title else ''}".strip()
                axes.set_title(f"{title} (bands: {LEVEL:.0%} intervals)")
            handles = {line.get_label(): line for axes in figure.axes for line in axes.lines}
            figure.legend(
                handles=list(handles.values()),
                loc="outside lower center",
                ncols=across,
                handlelength=3.2,
                columnspacing=1.4,
            )
        drawn = True
    return ["figures/"] if drawn else []


def _points(contents: Contents, labels: set[Label], spec: Figure) -> pd.DataFrame:
    """The summary with `x`, and with the `details` that tell a learner's lines apart."""
    scores, key = contents.scores_of(labels), key_of(spec.x)
    points = summarise(scores)
    if spec.metric == "std":
        points[["ci_low", "ci_high"]] = [
            std_interval(fits["loss"].to_numpy(), fits["env_index"].to_numpy(), int(fits["seed"].iloc[0]))
            for _, fits in scores.groupby(LABEL_COLUMNS, sort=True)
        ]
    values = [contents.settings[Label(*label)][key] for label in points[LABEL_COLUMNS].itertuples(index=False)]
    is_numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
    points["x"] = values if is_numeric else list(map(spelled, values))
    points["params"] = points["params"].str.replace(rf"(^| ){re.escape(key)}=\S*", "", regex=True).str.strip()
    varying = [name for name in LABEL_COLUMNS[2:] if key_of(name) != key and points[name].nunique() > 1]
    points["details"] = [
        " ".join(row[name] if name == "params" else f"{name}={row[name]}" for name in varying)
        for row in points.to_dict("records")
    ]
    if is_numeric:
        return points.sort_values("x", kind="stable")
    asked = [request.label for run in contents.runs for request in run.requests if request.label in labels]
    words = [spelled(contents.settings[label][key]) for label in asked] + sorted(points["x"])
    return points.sort_values("x", kind="stable", key=lambda x: x.map(words.index))  # in the sweep's own order


def _looks(lines: list[tuple[str, str]]) -> dict[tuple[str, str], dict[str, Any]]:
    looks, n_drawn = {}, Counter[str]()
    for algo, details in lines:
        look, variant = look_of(algo), n_drawn[algo]  # a variant is the same learner with other settings
        n_drawn[algo] += 1
        looks[algo, details] = {
            "label": f"{look.name} {details}".strip(),
            "color": look.color,
            "marker": look.marker,
            "linestyle": (0, (2 * variant, 2)) if variant else look.linestyle,
            "markerfacecolor": look.color if variant else "white",
            "fillstyle": _FILLS[(variant - 1) % len(_FILLS)] if variant else "full",
        }
    return looks


def _draw(axes: Axes, points: pd.DataFrame, spec: Figure, looks: dict[tuple[str, str], dict[str, Any]]) -> None:
    ticks, is_numeric = list(points["x"].unique()), pd.api.types.is_numeric_dtype(points["x"])
    for name, line in points.groupby(["algo", "details"]):
        x = line["x"] if is_numeric else line["x"].map(ticks.index)
        axes.fill_between(x, line["ci_low"], line["ci_high"], color=looks[name]["color"], alpha=0.18, linewidth=0)
        axes.plot(x, line[spec.metric], linewidth=1.3, markersize=5, markerfacecoloralt="white", **looks[name])
    if not is_numeric:
        axes.set_xticks(range(len(ticks)), ticks)
    else:
        if ticks[0] > 0 and ticks[-1] / ticks[0] >= _LOG_AXIS_RATIO:
            axes.set_xscale("log")
        if len(ticks) <= _MAX_TICKS:
            axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    if spec.scale == "log" and points[spec.metric].min() > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
        axes.yaxis.set_major_formatter("{x:g}")
    else:
        axes.set_ylim(bottom=min(0.0, points[spec.metric].min()))
    axes.minorticks_off()
    axes.set_xlabel(_AXIS_TITLES.get(key_of(spec.x), spec.x), parse_math=key_of(spec.x) in _AXIS_TITLES)
    axes.set_ylabel(_AXIS_TITLES[spec.metric], parse_math=True)
    axes.grid(axis="y")
