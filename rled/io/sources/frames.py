"""Tables that are already typed: data frames, Arrow tables, records and arrays."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from rled.errors import RledError
from rled.io.cells.cells import SEQUENCES, Cells, text_of
from rled.io.notes import Note
from rled.io.sources.header import Wanted
from rled.io.sources.layouts import as_transitions
from rled.io.table import Fetch, Table, check_size
from rled.io.text import loose

_Column = tuple[str, bool, Callable[[], Any]]
"""A name, whether its cells may be vectors or records, and a function that gives them as an array."""


def from_arrow(source: str, data: Any, wanted: Wanted, first_row: int = 0) -> Table:
    """From a dataset of Arrow's, of which only the columns that are used are ever read."""
    check_size(source, n_rows := data.count_rows(), len(data.schema), wanted.most)

    def fetch(field: Any) -> Any:
        try:
            array = data.to_table(columns=[field.name]).column(0)
        except (pa.ArrowException, OSError) as error:
            raise RledError(f"{source} is damaged ({str(error).splitlines()[0]})") from None
        return np.fromiter(array.to_pylist(), object) if pa.types.is_nested(field.type) else array

    columns = [(field.name, pa.types.is_nested(field.type), partial(fetch, field)) for field in data.schema]
    return _table(source, columns, n_rows, wanted, first_row)


def from_frame(source: str, frame: Any, wanted: Wanted, first_row: int = 0) -> Table:
    """Levels of the index that have a name count as columns."""
    check_size(source, *frame.shape)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    series = [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())
    columns = [(str(name), _may_nest(column.dtype), partial(_values, column)) for name, column in series]
    return _table(source, columns, len(frame), wanted, first_row)


def from_arrays(source: str, arrays: Mapping[Any, Any], wanted: Wanted, n_rows: int = 0) -> Table:
    """An array `x` with two axes gives the columns x_0, x_1 and so on. `n_rows` counts where there is no array."""
    notes: list[Note] = []
    named = as_transitions({str(name): _array(values) for name, values in arrays.items()}, wanted.spec, notes)
    first = next(iter(named), None)
    n_rows = n_rows if first is None else len(np.atleast_1d(named[first]))
    for name, values in named.items():
        if values.shape[:1] != (n_rows,):
            raise RledError(f"{source}: {name!r} has the shape {values.shape}, and {first!r} has {n_rows} rows")
    table = _table(source, [(name, True, partial(named.get, name)) for name in named], n_rows, wanted)
    table.notes += notes
    return table


def from_records(source: str, records: Sequence[Mapping[Any, Any]], wanted: Wanted) -> Table:
    keys = dict.fromkeys(key for record in records for key in record)
    columns = {key: np.fromiter((_cell(record.get(key)) for record in records), object) for key in keys}
    return from_arrays(source, columns, wanted, len(records))


def from_matrix(source: str, matrix: Any, wanted: Wanted) -> Table:
    """Columns by position: the needed ones, or else 0, 1 and so on."""
    values, names, places = _array(matrix), wanted.needed, wanted.places
    if values.dtype.names:
        return from_arrays(source, {name: values[name] for name in values.dtype.names}, wanted)
    if names is not None and values.ndim < 2:
        width = places.width if places else len(names)
        is_column = width == 1 or (len(names) == 1 and values.size != width)
        values = values.reshape((-1, 1) if is_column else (1, -1))
    if places and values.ndim == 2 and values.shape[1] == places.width:
        values = values[:, list(places.positions)]
    if values.ndim != 2 or (names and values.shape[1] != len(names)):
        expected = f"the {len(names)} columns {', '.join(names)}" if names else "rows and columns"
        raise RledError(f"{source} has the shape {values.shape}; expected {expected}")
    return from_arrays(source, dict(zip(names or range(values.shape[1]), values.T, strict=True)), wanted, len(values))


def _array(values: Any) -> Any:
    # Objects keep a list's numbers from turning into text beside its words.
    return np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asarray(values)


def _cell(value: Any) -> Any:
    """A pandas series in a record is a vector like any other."""
    return value.to_numpy() if hasattr(value, "iloc") else value


def _may_nest(dtype: Any) -> bool:
    return bool(dtype.kind == "O" and str(dtype) not in ("str", "string", "category"))


def _values(column: Any) -> Any:
    if (column.dtype.kind in "biufmM" and "Sparse" not in str(column.dtype)) or str(column.dtype) in ("str", "string"):
        return pa.array(column)
    values = column.to_numpy(dtype=object, copy=True)
    values[np.asarray(column.isna())] = None
    return values


def _table(source: str, columns: Sequence[_Column], n_rows: int, wanted: Wanted, first_row: int = 0) -> Table:
    if not (columns or n_rows):
        raise RledError(f"{source} is empty")
    flat: list[tuple[str, Fetch]] = []
    for name, may_nest, fetch in columns:
        if may_nest and wanted.may_read(name):
            flat += [(part, partial(Cells.of, values)) for part, values in _flattened(source, name, fetch())]
        else:
            flat.append((name, partial(_whole, fetch)))
    check_size(source, n_rows, len(flat))
    return Table.of(source, flat, np.arange(n_rows) + first_row)


def _whole(fetch: Callable[[], Any]) -> Cells:
    values = fetch()
    return Cells.of(np.fromiter(values, object) if getattr(values, "ndim", 1) > 1 else values)


def _flattened(source: str, name: str, values: Any) -> Iterator[tuple[str, Any]]:
    """A vector or a record in each row becomes several columns, unless it lists the allowed actions."""
    is_list_of_actions = "allowed" in loose(name)
    if not isinstance(values, np.ndarray):
        yield name, values
        return
    if values.ndim == 1 and values.dtype == object and not is_list_of_actions:
        filled = [value for value in values if value is not None]
        if filled and all(isinstance(value, Mapping) for value in filled):
            for key in dict.fromkeys(key for value in filled for key in value):
                parts = np.fromiter(((value or {}).get(key) for value in values), object)
                yield from _flattened(source, f"{name}_{key}", parts)
            return
        sizes = {len(value) if isinstance(value, SEQUENCES) else 0 for value in filled}
        if len(sizes) == 1 and (size := sizes.pop()):
            check_size(
                f"{source}, with its column {name!r} spread out (leave it out with --ignore),", len(values), size
            )
            rows = [[None] * size if value is None else list(value) for value in values]
            for number, parts in enumerate(zip(*rows, strict=True)):
                yield from _flattened(source, name if size == 1 else f"{name}_{number}", np.fromiter(parts, object))
            return
    if values.ndim == 1 or not values.size:
        yield name, values.reshape(-1)[: len(values)]
        return
    values = values.reshape(len(values), -1)
    check_size(source, *values.shape)
    if is_list_of_actions:
        is_mask = values.dtype.itemsize == 1 and values.dtype.kind in "iu"  # as Gymnasium's are
        yield name, np.array([text_of(row > 0 if is_mask else row) for row in values], dtype=object)
    elif values.shape[1] == 1:
        yield name, values[:, 0]
    else:
        yield from ((f"{name}_{number}", column) for number, column in enumerate(values.T))
