"""Frames as CSV files, as Markdown and as text for a terminal."""

from pathlib import Path

import pandas as pd

from rled.experiment.records import LABEL_COLUMNS
from rled.files import replacing


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    with replacing(path) as file:
        frame.to_csv(file, index=False, float_format="%.12g", lineterminator="\n")


def markdown(frame: pd.DataFrame) -> str:
    rows = [list(frame.columns), ["---"] * frame.shape[1], *frame.astype(str).to_numpy().tolist()]
    return "".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in row)} |\n" for row in rows)


def summary_text(summary: pd.DataFrame) -> str:
    """A summary for the terminal. Settings that all rows share are given once, above the table."""
    if summary.empty:
        return "no results"
    shared = [name for name in LABEL_COLUMNS[2:] if summary[name].nunique() == 1]
    first = summary.iloc[0]
    heading = " ".join(str(first[name]) if name == "params" else f"{name}={first[name]}" for name in shared)
    table = summary.drop(columns=shared).to_string(index=False, float_format="{:.4f}".format)
    return f"{heading.strip()}\n{table}"
