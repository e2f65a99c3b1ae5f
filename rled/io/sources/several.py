"""Several files as one table."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from rled.errors import RledError
from rled.io.table import PLACES_A_FILE, TEXT, Cells, Columns, Table, check_size, factorise, is_blank, listed


def concatenated(source: str, tables: Sequence[Table]) -> Table:
    """The tables one below the other. They must have the same columns, in any order."""
    first, files = tables[0], [table.source for table in tables]
    if len(tables) == 1:
        return first
    check_size(source, sum(map(len, tables)), len(first.columns))
    for table in tables:
        for one, other in (first, table), (table, first):
            if lacking := [name for name in one.columns if not other.find(name)]:
                raise RledError(
                    f"{other.source} lacks {listed(lacking)}, which {one.source} has; "
                    "files that make one table need the same columns"
                )
    whole = Table(
        source,
        columns := Columns(),
        np.concatenate([table.places + i * PLACES_A_FILE for i, table in enumerate(tables)]),
        first.unit,
        first.separator if all(table.separator == first.separator for table in tables) else "",
        {place + i * PLACES_A_FILE: count for i, table in enumerate(tables) for place, count in table.misfits.items()},
        frozenset().union(*(table.text_columns for table in tables)),
        files=files,
        marks=frozenset().union(*(table.marks for table in tables)),
        notes=[f"{table.source}: {note}" for table in tables for note in table.notes],
        skipped=sum((table.skipped for table in tables), Counter()),
    )
    for name in first.columns:
        own = [str(table.find(name)) for table in tables]
        if all(column in table.parsed for table, column in zip(tables, own, strict=True)):
            whole.parsed[name] = np.concatenate(
                [table.parsed[column] for table, column in zip(tables, own, strict=True)]
            )
            columns[name] = partial(_texts, tables, own)
            continue
        parts = [table.columns[column] for table, column in zip(tables, own, strict=True)]
        if len({cells.dtype for cells in parts}) > 1 or parts[0].dtype == TEXT:
            is_typed = np.concatenate(
                [
                    table.typed.get(column, ~is_blank(cells) & (cells.dtype.kind == "f"))
                    for table, column, cells in zip(tables, own, parts, strict=True)
                ]
            )
            whole.typed |= {name: is_typed} if is_typed.any() else {}
            parts = [
                cells if cells.dtype == TEXT else np.array((found := factorise(cells))[0], dtype=TEXT)[found[1]]
                for cells in parts
            ]
        whole.columns[name] = np.concatenate(parts)
    return whole


def _texts(tables: Sequence[Table], names: Sequence[str]) -> Cells:
    return np.concatenate([table.columns[name] for table, name in zip(tables, names, strict=True)])
