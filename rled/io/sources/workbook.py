"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from rled.data.archive import check_sizes
from rled.errors import RledError, missing_extra, unknown
from rled.io.sources.grid import HEAD_ROWS, Row, find_header, table_of
from rled.io.table import Table, folded, listed


def read_workbook(path: Path, sheet: str | None, wanted: Collection[str]) -> Table:
    """The named sheet, or the only one that has the wanted columns. Formulas give their saved results."""
    try:
        import openpyxl
    except ImportError as error:
        raise missing_extra(f"reading {path}", "excel") from error
    try:
        with zipfile.ZipFile(path) as archive:
            check_sizes(archive, path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
                return _read_sheet(path, {each.title: each for each in book.worksheets}, sheet, wanted)
    except (RledError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise RledError(f"{path} is damaged, locked with a password or not an xlsx file ({error})") from None


def _read_sheet(path: Path, sheets: dict[str, Any], name: str | None, wanted: Collection[str]) -> Table:
    titles = [title for title in sheets if name is None or folded(title) == folded(name)]
    if not titles:
        raise unknown(f"sheet of {path}:", name or "", sheets)
    found = {title: find_header(list(islice(_rows(sheets[title]), HEAD_ROWS)), wanted) for title in titles}
    headers = {title: header for title, header in found.items() if header}
    if not headers:
        raise RledError(f"{path} is empty")
    most = max(header.n_wanted for header in headers.values())
    title, *others = [title for title, header in headers.items() if header.n_wanted == most]
    if others and most:
        raise RledError(f"{path} has tables on the sheets {listed([title, *others])}; name one, as in '{path}#{title}'")
    return table_of(f"{path}#{title}" if len(sheets) > 1 else str(path), _rows(sheets[title]), headers[title])


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the sheet short
    for place, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        yield place, [_text(value) for value in values]


def _text(value: Any) -> str:
    text = "" if value is None else str(value)
    # The number 1.234 must not be taken for text with a thousands mark.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text
