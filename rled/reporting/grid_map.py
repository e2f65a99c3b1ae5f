"""Maps of a policy's actions and values over the first two columns of a finite MDP."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from rled.arrays import Floats, Ints
from rled.errors import RledError, unknown
from rled.mdp.model import Dynamics
from rled.reporting.style import figure_files

MAX_SIDE = 40
_ARROWS = {"north": "↑", "up": "↑", "south": "↓", "down": "↓", "east": "→", "right": "→", "west": "←", "left": "←"}
_CELL_INCHES = 0.42
_LONGEST_SYMBOL = 5


@dataclass(frozen=True, eq=False)
class Grid:
    """The states' `numbers` (rows, columns), with −1 where there is none, and the names and ticks of both axes."""

    numbers: Ints
    axis_names: tuple[str, str]
    ticks: tuple[list[str], list[str]]
    grows_downwards: bool
    caption: str

    @classmethod
    def of(cls, dynamics: Dynamics, at: Mapping[str, str]) -> "Grid":
        """Columns past the second are held where `at` says, and else as in the likeliest start that fits."""
        names, states = dynamics.schema.names, dynamics.states
        if len(names) < 2 or max(len(np.unique(column)) for column in states.T[:2]) > MAX_SIDE:
            raise RledError(f"a map needs states whose first two columns have at most {MAX_SIDE} values each")
        # A state that nothing leads to, such as the cliff, is left blank.
        fits = (dynamics.start > 0) | (dynamics.transitions.sum(axis=0) > 0)
        for name, text in at.items():
            if name not in names[2:]:
                raise unknown("column for --at", name, names[2:])
            fits &= np.array(_spelled(dynamics, names.index(name), states[:, names.index(name)])) == text
            if not fits.any():
                raise RledError(f"--at {name}={text}: there is no such state")
        held = states[np.where(fits, dynamics.start, -1).argmax()]
        shown = np.flatnonzero(fits & (states[:, 2:] == held[2:]).all(axis=1))

        down, across = (0, 1) if names[0] == "row" else (1, 0)
        (ys, rows), (xs, columns) = (np.unique(states[:, i], return_inverse=True) for i in (down, across))
        numbers = np.full((len(ys), len(xs)), -1)
        numbers[rows[shown], columns[shown]] = shown
        ticks = _spelled(dynamics, down, ys), _spelled(dynamics, across, xs)
        caption = ", ".join(f"{names[i]}={_spelled(dynamics, i, held[[i]])[0]}" for i in range(2, len(names)))
        return cls(numbers, (names[down], names[across]), ticks, down == 0, caption)


def write_map(
    path: str | Path, grid: Grid, action_names: Sequence[str], panels: Mapping[str, tuple[Ints, Floats]]
) -> None:
    """A panel for each policy's actions (S,), with −1 where the episode has ended, and values (S,).

    The first panel sets the colours, so that a few dire values in another do not wash them out.
    """
    symbols, shown = _symbols(action_names), grid.numbers[grid.numbers >= 0]
    actions, values = (array[shown] for array in next(iter(panels.values())))
    scaled = values[actions >= 0] if (actions >= 0).any() else values
    colors = ScalarMappable(Normalize(scaled.min(), scaled.max()), "viridis")
    n_rows, n_columns = grid.numbers.shape
    cell = max(_CELL_INCHES, 2.8 / max(n_rows, n_columns))
    size = len(panels) * (max(n_columns * cell, 2.2) + 0.6) + 0.9, n_rows * cell + 1.3
    with figure_files([path], size) as figure:
        all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (title, (actions, values)) in zip(all_axes, panels.items(), strict=True):
            _draw(axes, grid, symbols, actions, values, colors)
            axes.set_title(title)
        figure.colorbar(colors, ax=all_axes, label="Value", extend="both", shrink=0.8)
        key = [f"{symbol}: {name}" for symbol, name in zip(symbols, action_names, strict=True) if symbol != name]
        figure.supxlabel("\n".join(filter(None, [grid.caption, "   ".join(key)])), fontsize="medium", wrap=True)


def _draw(axes: Axes, grid: Grid, symbols: list[str], actions: Ints, values: Floats, colors: ScalarMappable) -> None:
    pixels = colors.to_rgba(values[grid.numbers])
    pixels[actions[grid.numbers] < 0] = 0.85, 0.85, 0.85, 1
    pixels[grid.numbers < 0] = 1
    axes.imshow(pixels, origin="upper" if grid.grows_downwards else "lower")
    for row, column in np.argwhere(grid.numbers >= 0):
        state, ink = grid.numbers[row, column], "white" if pixels[row, column, 1] < 0.62 else "black"
        text = "end" if actions[state] < 0 else f"{symbols[actions[state]]}\n{_short(values[state])}"
        axes.text(column, row, text, color=ink, ha="center", va="center", fontsize=7.5)
    for axis, name, ticks in zip((axes.yaxis, axes.xaxis), grid.axis_names, grid.ticks, strict=True):
        axis.set_ticks(range(len(ticks)), ticks)
        axis.set_label_text(name)


def _symbols(names: Sequence[str]) -> list[str]:
    """Arrows or the first letters of the names or, where those do not tell the actions apart, their numbers."""
    symbols = [_ARROWS.get(name, name.partition(" ")[0][:_LONGEST_SYMBOL]) for name in names]
    return symbols if len(set(symbols)) == len(names) else [f"#{number}" for number in range(len(names))]


def _short(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e5 else f"{value:.3g}" if 1 <= abs(value) < 100 else f"{value:.2g}"


def _spelled(dynamics: Dynamics, column: int, values: Floats) -> list[str]:
    categories = dynamics.schema.columns[column].categories
    return [f"{value:g}" if categories is None else categories[int(value)] for value in values]
