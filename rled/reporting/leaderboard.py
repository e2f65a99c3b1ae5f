"""The leaderboard's table and figure."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter

from rled.experiment.standings import CELL, DEFAULT, best_rivals, overall
from rled.files import write_text
from rled.reporting.style import look_of, saved_figure
from rled.reporting.tables import markdown, write_csv

_PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:g}")
_LINEAR_BELOW = 0.01


def write_leaderboard(table: pd.DataFrame, out: Path) -> str:
    """Write leaderboard.csv, .md, .png and .pdf from the `standings`, and return the Markdown."""
    write_csv(out / "leaderboard.csv", table.round(5))
    summary, rivals = overall(table), best_rivals(table)
    columns = [*CELL, "rank_guided", "loss_guided", "algo", "loss", "gap_low", "gap_high"]
    lost = rivals.loc[rivals["gap"] < -1e-9, columns].round(5)
    text = (
        f"# Leaderboard\n\n{_markdown(summary)}\n"
        f"## The {len(lost)} of {len(rivals)} cells where a rival has a lower mean loss than guided\n\n"
        f"The gap is the best rival's loss less guided's, with its paired 95% interval.\n\n{_markdown(lost)}"
    )
    write_text(out / "leaderboard.md", text)

    with saved_figure(out / "leaderboard", (12, 9.5)) as figure:
        top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[2, 1])[:, 0]
        conditions = table.groupby(["expert", "log"])
        envs = rivals.groupby("env")["rank_guided"].mean().sort_values(kind="stable").index.tolist()
        panels = top.subplots(1, len(conditions), sharex=True, sharey=True, squeeze=False)[0]
        for axes, ((expert, log), cells) in zip(panels, conditions, strict=True):
            _draw_losses(axes, cells, envs)
            axes.set_title(f"{expert} expert, {log} log")
        panels[0].invert_yaxis()
        panels[0].set_xlim(left=min(1.5 * table["loss"].min(), 0) - _LINEAR_BELOW)
        top.suptitle(
            "Mean loss, lower is better. Star: guided. Grey: rivals. Colour, as below: the best rival, with the paired "
            "95% interval of its gap to guided."
        )
        _draw_overall(bottom.subplots(1, 3, sharey=True), summary)
    return text


def _markdown(frame: pd.DataFrame) -> str:
    cells = frame.map(lambda cell: ("–" if np.isnan(cell) else f"{cell:.3g}") if isinstance(cell, float) else cell)
    return markdown(cells.rename(columns=lambda name: name.replace("_", " ")))


def _draw_losses(axes: Axes, cells: pd.DataFrame, envs: list[str]) -> None:
    cells = cells[cells["rank"].notna()].assign(row=cells["env"].map(envs.index))
    own = cells[cells["algo"] == DEFAULT]
    axes.plot(cells["loss"], cells["row"], ".", color="#BBBBBB")
    for rival in best_rivals(cells).itertuples():
        look, ends = look_of(rival.algo), np.add(rival.loss_guided, [rival.gap_low, rival.gap_high])
        axes.plot(ends, [rival.row] * 2, color=look.color)
        axes.plot(rival.loss, rival.row, color=look.color, marker=look.marker, markersize=5)
    axes.plot(own["loss"], own["row"], "*", color="black", markersize=8)
    axes.set_xscale("symlog", linthresh=_LINEAR_BELOW, linscale=1)
    axes.xaxis.set_major_locator(FixedLocator([0, 0.01, 0.1, 1, 10, 100]))
    axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
    axes.set_yticks(range(len(envs)), envs)
    axes.grid()


def _draw_overall(panels: list[Axes], summary: pd.DataFrame) -> None:
    ranks, duels, times = panels
    looks = [look_of(algo) for algo in summary["algo"]]
    for row, (look, learner) in enumerate(zip(looks, summary.itertuples(), strict=True)):
        ranks.plot(learner.mean_rank, row, color=look.color, marker=look.marker)
        times.plot(learner.median_fit_seconds, row, color=look.color, marker=look.marker)
    duels.barh(summary.index, -summary["loses_to_guided"], color="#BBBBBB")
    duels.barh(summary.index, summary["beats_guided"], color="#D55E00")
    duels.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):g}"))
    ranks.set_yticks(summary.index, [look.name for look in looks])
    ranks.invert_yaxis()
    ranks.set_xlabel("mean rank (none with the true dynamics)")
    duels.set_xlabel("cells clearly lost to guided (grey) and won (orange)")
    times.set(xlabel="median fit time, seconds", xscale="log")
    times.xaxis.set_major_formatter(_PLAIN_NUMBERS)
    ranks.grid()
    times.grid()
