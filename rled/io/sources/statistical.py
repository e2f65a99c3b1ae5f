"""The files of SAS and Stata."""

import codecs
import mmap
import re
from pathlib import Path

import numpy as np
import pandas as pd

from rled.errors import RledError
from rled.io.cells.numbers import YES_OR_NO
from rled.io.grids import MOST_LABELS
from rled.io.notes import Note
from rled.io.sources.frames import from_frame
from rled.io.sources.header import Wanted
from rled.io.sources.typed_files import parsed_as
from rled.io.table import MAX_ROWS, Table

_TRANSPORT_RECORD_BYTES = 80
_TRANSPORT_MEMBER = b"HEADER RECORD*******MEMB"
_SAS_EPOCH = np.datetime64("1960-01-01", "ms")
_SAS_DATE_FORMATS = {
    "s": r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR)|(B|E|IS)8601D[NTXZ]|NLDATM",
    "D": r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)[A-Z]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]|JULIAN|(B|E|IS)8601DA|NLDATE",
}
"""For seconds and for days since the epoch, the display formats that mark a number as such."""


def read_sas(path: Path, wanted: Wanted) -> Table:
    with parsed_as(path, "SAS"), pd.read_sas(path, encoding=wanted.spec.encoding or "infer", iterator=True) as reader:
        return from_frame(str(path), reader.read(MAX_ROWS + 1), wanted, first_row=1)


def read_sas_transport(path: Path, wanted: Wanted) -> Table:
    """Not by pandas, which takes blanks at the end of a short last row for padding, and drops that row."""
    import pyreadstat

    encoding = wanted.spec.encoding and codecs.lookup(wanted.spec.encoding).name  # a spelling that iconv knows
    with parsed_as(path, "SAS"), path.open("rb") as file:
        if path.stat().st_size % _TRANSPORT_RECORD_BYTES:  # the format does not count its rows
            raise ValueError("it stops within a record")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content.find(_TRANSPORT_MEMBER) != content.rfind(_TRANSPORT_MEMBER):  # the others would be read as rows
                raise RledError(f"{path} holds several tables; export the one that you need to a file of its own")
        try:
            # Its own conversion knows few formats of dates, and wraps durations at 24 hours.
            frame, about = pyreadstat.read_xport(
                file, encoding=encoding, disable_datetime_conversion=True, row_limit=MAX_ROWS + 1
            )
        except UnicodeError:
            raise RledError(f"{path} is not UTF-8; name its encoding, such as --encoding cp1252") from None
        for name in frame.select_dtypes("number"):
            display = (about.original_variable_types[name] or "").upper().rstrip("0123456789.")
            for unit, formats in _SAS_DATE_FORMATS.items():
                if re.fullmatch(formats, display):
                    frame[name] = _SAS_EPOCH + pd.to_timedelta(frame[name], unit).dt.round("ms")
        return from_frame(str(path), frame, wanted, first_row=1)


def read_stata(path: Path, wanted: Wanted) -> Table:
    notes = []
    with parsed_as(path, "Stata"), pd.read_stata(path, iterator=True, convert_categoricals=False) as reader:
        frame = reader.read(MAX_ROWS + 1)
        label_sets = reader.value_labels()
        # pandas has no public way to tell which set of labels belongs to a column.
        for name, label_set in zip(frame.columns, reader._lbllist, strict=True):
            labels = label_sets.get(label_set, {})
            values = frame[name].dropna().unique().tolist() if labels else []
            used = {value: labels[value] for value in values if value in labels}
            if used and _means_labels(name, list(used.values()), len(values), wanted):
                frame[name] = frame[name].map({value: used.get(value, value) for value in values})
            elif used:
                example = f"{min(used):g} for {used[min(used)]!r}"
                notes.append(Note("read as its numbers, not as their labels in Stata", name, example))
        table = from_frame(str(path), frame, wanted, first_row=1)
    table.notes += notes
    return table


def _means_labels(name: str, labels: list[str], n_values: int, wanted: Wanted) -> bool:
    """Whether a column stands for the `labels` of its values, and not for the numbers behind them."""
    are_complete = len(labels) == n_values
    are_few_actions = wanted.holds_actions(name) and n_values <= MOST_LABELS and not wanted.holds_numbers(name)
    if wanted.holds_categories(name) or are_few_actions:
        return True
    # These words are read as 1 and 0 anyway, whereas the numbers may be 1 for yes and 2 for no.
    are_answers = {0, 1} <= {YES_OR_NO.get(label.lower()) for label in labels}
    return are_complete and (are_answers or not wanted.holds_numbers(name))
