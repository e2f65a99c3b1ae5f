"""The pipeline's last stage, which reads nothing but the store."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import pandas as pd

from rled.console import say
from rled.experiment.provenance import readable
from rled.experiment.store import Store
from rled.experiment.summary import Contents, read_contents, summarise
from rled.files import replacing
from rled.reporting.claims import write_claims
from rled.reporting.tables import write_csv, write_table


class Report(NamedTuple):
    scores: pd.DataFrame
    summary: pd.DataFrame
    files: list[str]


def write_report(out: str | Path) -> Report:
    """Write the tables, figures and verdicts of all that the store holds."""
    store = Store.existing(out)
    with store.reporting():
        return _write(read_contents(store), Path(out))


def _write(contents: Contents, out: Path) -> Report:
    if contents.n_superseded:
        say(
            f"{contents.n_superseded:,} fits stay in the store but are left out: later runs used other code or defaults"
        )
    summary = summarise(contents.scores)
    write_csv(out / "scores.csv", contents.scores)
    write_csv(out / "summary.csv", summary)
    write_table(out / "summary.tex", summary)
    with replacing(out / "provenance.json") as file:
        file.write(msgspec.json.format(msgspec.json.encode([readable(run) for run in contents.runs]), indent=1))
    written = ["summary.csv", "scores.csv", "summary.tex", "provenance.json", *write_claims(contents, out)]
    if len(contents.warnings) or (out / "warnings.csv").exists():
        write_csv(out / "warnings.csv", contents.warnings)
        written.append("warnings.csv")
    if contents.figures:
        from rled.reporting.curves import draw_curves  # matplotlib is slow to import

        written += draw_curves(contents, out)
    return Report(contents.scores, summary, written)
