"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rled.data.archive import check_sizes
from rled.errors import RledError, missing_extra, unknown
from rled.io.cells.cells import Cells, text_of
from rled.io.sources.header import HEAD_ROWS, Header, find_header, names_in, without_clutter
from rled.io.table import Table, check_size
from rled.io.text import folded, listed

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
    heads = {title: [list(map(text_of, row)) for row in islice(_rows(sheets[title]), HEAD_ROWS)] for title in titles}
    found = {title: find_header(head, wanted) for title, head in heads.items()}
    headers = {title: header for title, header in found.items() if header}
    if not headers:
        raise RledError(f"{path} is empty")
    most = max(header.n_wanted for header in headers.values())
    title, *others = [title for title, header in headers.items() if header.n_wanted == most]
    if others and most:
        raise RledError(f"{path} has tables on the sheets {listed([title, *others])}; name one, as in '{path}#{title}'")
    return title, _table(f"{path}#{title}" if len(sheets) > 1 else str(path), _rows(sheets[title]), headers[title])


def _rows(sheet: Any) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the sheet short
    return sheet.iter_rows(values_only=True)


def _table(source: str, rows: Iterator[Sequence[Any]], header: Header) -> Table:
    """A row may stop short of the header, but may hold nothing beyond it."""
    names = names_in(list(map(text_of, next(islice(rows, header.position, None)))))
    width, first = len(names), header.position + 2
    filled: list[Sequence[Any]] = []
    misfits = {}
    for place, row in enumerate(rows, start=first):
        check_size(source, len(filled) + 1, width)
        if any(text_of(value).strip() for value in row[width:]):
            misfits[place] = len(row)
        filled.append([None] * width if place in misfits else [*row, *[None] * width][:width])
    # A workbook does not tell the label "1" from the number 1 in any way that its author sees.
    columns = [
        replace(Cells.of(np.fromiter((row[i] for row in filled), object)), are_strings=False) for i in range(width)
    ]
    table = Table.of(source, zip(names, columns, strict=True), first + np.arange(len(filled)), misfits=misfits)
    return without_clutter(table, header)


def _check_cells(table: Table, values: Any, formulas: Any) -> None:
    """A formula that was never calculated reads as a blank, and a broken reference as a label."""
    for name in table.columns:
        texts, codes = table[name].coded
        if broken := [code for code, text in enumerate(texts) if text in _BROKEN]:
            row = int((codes == broken[0]).argmax())
            raise RledError(
                f"{table.where(row, name)}: {table.shown(row, name)} is a formula's error; mend it in the workbook"
            )
    if not any(table[name].blanks.any() for name in table.columns):
        return
    formulas.reset_dimensions()
    for saved, written in zip(values.iter_rows(), formulas.iter_rows(), strict=False):
        for cell, formula in zip(saved, written, strict=False):
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise RledError(
                    f"{table.source}, cell {formula.coordinate}: its formula has no saved result; open the workbook "
                    "in a spreadsheet program and save it"
                )
