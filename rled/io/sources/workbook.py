"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rled.data.archive import check_sizes
from rled.errors import RledError, missing_extra, unknown
from rled.io.sources.grid import HEAD_ROWS, Row, find_header, table_of
from rled.io.table import TEXT, Table, folded, is_blank, listed, marked

_BROKEN = ("#REF!", "#NAME?")


def read_workbook(path: Path, sheet: str | None, wanted: Collection[str]) -> Table:
    """The named sheet, or the only visible one that has the wanted columns. Formulas give their saved results."""
    try:
        import openpyxl
    except ImportError as error:
        raise missing_extra(f"reading {path}", "excel") from error
    try:
        with zipfile.ZipFile(path) as archive:
            check_sizes(archive, path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            load = partial(openpyxl.load_workbook, path, read_only=True)
            with closing(load(data_only=True)) as book, closing(load()) as formulas:
                shown = {each.title: each for each in book.worksheets if sheet or each.sheet_state == "visible"}
                title, table = _read_sheet(path, shown, sheet, wanted)
                _check_cells(table, book[title], formulas[title])
                return table
    except (RledError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise RledError(f"{path} is damaged, locked with a password or not an xlsx file ({error})") from None


def _read_sheet(path: Path, sheets: dict[str, Any], name: str | None, wanted: Collection[str]) -> tuple[str, Table]:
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
    return title, table_of(f"{path}#{title}" if len(sheets) > 1 else str(path), _rows(sheets[title]), headers[title])


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the sheet short
    for place, cells in enumerate(sheet.iter_rows(), start=1):
        yield place, ["" if cell.value is None else marked(cell.value) for cell in cells]


def _check_cells(table: Table, values: Any, formulas: Any) -> None:
    """A formula that was never calculated reads as a blank, and a broken reference as a label."""
    for name, cells in table.columns.items():
        if (is_broken := np.isin(cells, np.array(_BROKEN, dtype=TEXT))).any():
            row = int(is_broken.argmax())
            raise RledError(
                f"{table.where(row, name)}: {table.shown(row, name)} is a formula's error; mend it in the workbook"
            )
    if not any(is_blank(cells).any() for cells in table.columns.values()):
        return
    formulas.reset_dimensions()
    for saved, written in zip(values.iter_rows(), formulas.iter_rows(), strict=False):
        for cell, formula in zip(saved, written, strict=False):
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise RledError(
                    f"{table.source}, cell {formula.coordinate}: its formula has no saved result; open the workbook "
                    "in a spreadsheet program and save it"
                )
