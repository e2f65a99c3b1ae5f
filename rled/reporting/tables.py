"""Frames as CSV files, as Markdown, as LaTeX and as text for a terminal."""

from pathlib import Path

import pandas as pd

from rled.experiment.records import LABEL_COLUMNS
from rled.files import replacing, write_text

_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "−": "$-$", "×": r"$\times$"}
)


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    with replacing(path) as file:
        frame.to_csv(file, index=False, float_format="%.12g", lineterminator="\n")


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """In the format that its suffix names. Markdown and LaTeX are for reading, and have fewer digits."""
    if path.suffix == ".csv":
        write_csv(path, frame)
    else:
        write_text(path, latex(frame) if path.suffix == ".tex" else markdown(_rounded(frame)))


def markdown(frame: pd.DataFrame) -> str:
    rows = [list(frame.columns), ["---"] * frame.shape[1], *frame.astype(str).to_numpy().tolist()]
    return "".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in row)} |\n" for row in rows)


def latex(frame: pd.DataFrame) -> str:
    """A tabular for the booktabs package. Settings that all rows share are given in a comment."""
    shared, frame = _without_shared(frame)
    alignment = "".join("r" if pd.api.types.is_numeric_dtype(dtype) else "l" for dtype in frame.dtypes)
    rows = [list(frame.columns), *_rounded(frame).astype(str).to_numpy().tolist()]
    # The braces keep a cell that starts with [ or * from being an argument of the row above.
    header, *body = [" & ".join(f"{{{cell.translate(_LATEX)}}}" for cell in row) + r" \\" for row in rows]
    comment = [f"% {' '.join(shared.split())}"] if shared else []
    top = [*comment, rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*top, *body, r"\bottomrule", r"\end{tabular}", ""])


def summary_text(summary: pd.DataFrame) -> str:
    """A summary for the terminal. Settings that all rows share are given once, above the table."""
    if summary.empty:
        return "no results"
    shared, summary = _without_shared(summary)
    return f"{shared}\n{summary.to_string(index=False, float_format='{:.4f}'.format)}"


def _without_shared(frame: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    shared = {name: frame[name].iloc[0] for name in LABEL_COLUMNS[2:] if name in frame and frame[name].nunique() == 1}
    heading = " ".join(str(value) if name == "params" else f"{name}={value}" for name, value in shared.items())
    return heading.strip(), frame.drop(columns=list(shared))


def _rounded(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.map(lambda cell: (f"{cell:.3f}" if cell == cell else "") if isinstance(cell, float) else cell)
