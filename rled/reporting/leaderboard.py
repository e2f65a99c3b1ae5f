"""The leaderboard's tables and figure."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rled.errors import count_of
from rled.experiment.standings import DEFAULT, Group
from rled.experiment.summary import LEVEL
from rled.files import write_text
from rled.reporting.style import look_of, saved_figure
from rled.reporting.tables import markdown, write_csv, write_table

_STATISTICS = {
    "iqm": "Interquartile mean loss",
    "worst_tenth": "Mean of the worst tenth",
    "beats_guided": "Chance of beating guided",
}
_THRESHOLDS = np.linspace(0, 1.2, 49)
_PROFILES_DRAWN = 6
_WIDE_RANGE = 5


def write_leaderboard(groups: Sequence[Group], out: Path) -> str:
    """Write leaderboard.md, .tex, .png and .pdf, and the figures behind them as CSV. Return the Markdown."""
    standings, cells = pd.concat([group.standings for group in groups]), pd.concat([group.cells for group in groups])
    write_csv(out / "standings.csv", standings.round(5))
    write_csv(out / "leaderboard.csv", cells.round(5))
    profiles = {(group.name, algo): group.profile(algo, _THRESHOLDS)[0] for group in groups for algo in group.losses}
    shares = pd.DataFrame(profiles, index=[f"{threshold:.3f}" for threshold in _THRESHOLDS]).T.round(4)
    write_csv(out / "profiles.csv", shares.rename_axis(["group", "algo"]).reset_index())
    write_table(out / "leaderboard.tex", pd.concat([_readable(group).assign(Group=group.name) for group in groups]))

    sections = [f"# Leaderboard\n\nLower is better. Intervals are at {LEVEL:.0%}, from a stratified bootstrap.\n"]
    for group in groups:
        sections.append(f"## {group.name}\n\n{markdown(_readable(group))}\n{_losses_of_guided(group)}")
    write_text(out / "leaderboard.md", text := "\n".join(sections))

    heights = [0.19 * len(group.losses) + 1 for group in groups]
    with saved_figure(out / "leaderboard", (12, sum(heights))) as figure:
        rows = figure.subfigures(len(groups), 1, squeeze=False, height_ratios=heights)[:, 0]
        for row, group in zip(rows, groups, strict=True):
            *panels, last = row.subplots(1, 4, width_ratios=[1, 1, 1, 1.4])
            for axes, statistic in zip(panels, _STATISTICS, strict=True):
                _draw_intervals(axes, group.standings, statistic, is_named=axes is panels[0])
            _draw_profiles(last, group)
            n_cells, n_runs = group.losses[DEFAULT].shape
            size = f"{count_of(n_cells, 'cell')} × {n_runs} runs"
            row.suptitle(f"{group.name}: {size}", fontweight="bold", x=0.01, ha="left")
    return text


def _readable(group: Group) -> pd.DataFrame:
    table = group.standings
    intervals = {
        title: [f"{a:.3f} [{b:.3f}, {c:.3f}]" for a, b, c in table[[name, f"{name}_low", f"{name}_high"]].to_numpy()]
        for name, title in _STATISTICS.items()
    }
    return pd.DataFrame(
        {"Learner": table["algo"], **intervals, "Median fit, s": table["fit_seconds"].map("{:.2g}".format)}
    )


def _losses_of_guided(group: Group) -> str:
    cell = ["env", "params", "expert_noise"]
    best = group.cells.sort_values("gap", kind="stable").drop_duplicates(cell)
    lost = best.loc[best["gap"] < -1e-9, [*cell, "guided", "algo", "loss", "gap_low", "gap_high"]]
    if lost.empty:
        return "No rival has a lower mean loss than guided in any cell.\n"
    words = f"A rival has a lower mean loss in {len(lost)} of {len(best)} cells. The gap is its loss less guided's."
    return f"{words}\n\n{markdown(lost.round(3))}"


def _draw_intervals(axes: Axes, table: pd.DataFrame, statistic: str, is_named: bool) -> None:
    looks = [look_of(algo) for algo in table["algo"]]
    for row, (look, learner) in enumerate(zip(looks, table.to_dict("records"), strict=True)):
        axes.plot([learner[f"{statistic}_low"], learner[f"{statistic}_high"]], [row, row], color=look.color)
        axes.plot(learner[statistic], row, color=look.color, marker=look.marker, markersize=5)
    axes.set_yticks(range(len(looks)), [look.name if is_named else "" for look in looks])
    axes.set(xlabel=_STATISTICS[statistic], ylim=(len(looks) - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    if statistic == "beats_guided":
        axes.set(xlim=(-0.03, 1), xticks=[0, 0.5, 1])
    elif table[statistic].max() > _WIDE_RANGE:
        axes.set_xscale("symlog", linthresh=1)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlim(left=min(0, table[f"{statistic}_low"].min()))
    axes.grid()


def _draw_profiles(axes: Axes, group: Group) -> None:
    """More lines could not be told apart, so the others are in profiles.csv."""
    for algo in dict.fromkeys([*group.standings["algo"][:_PROFILES_DRAWN], DEFAULT]):
        (shares, low, high), look = group.profile(algo, _THRESHOLDS), look_of(algo)
        axes.fill_between(_THRESHOLDS, low, high, color=look.color, alpha=0.12, linewidth=0)
        style = {"color": look.color, "marker": look.marker, "linestyle": look.linestyle}
        axes.plot(_THRESHOLDS, shares, label=look.name, markevery=6, markersize=4, linewidth=1.2, **style)
    axes.set(xlabel="Loss τ", ylabel="Share with loss ≤ τ", ylim=(0, 1.02), xlim=(0, _THRESHOLDS[-1]))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, handlelength=3)
    axes.grid()
