"""Tables that are already typed: data frames, Parquet files and arrays."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rled.errors import RledError
from rled.io.options import USUAL_NAMES
from rled.io.table import TEXT, TYPED, Cells, Table, check_size, loose, marked

_SEQUENCES = (list, tuple, set, np.ndarray)
_OBSERVATIONS = ("obs", "observation", "observations", "state", "states")


def read_parquet(path: Path) -> Table:
    import pyarrow  # slow to import
    from pyarrow import parquet

    with path.open("rb") as file:
        try:
            reader = parquet.ParquetFile(file)
            check_size(str(path), reader.metadata.num_rows, reader.metadata.num_columns)
            frame = _to_pandas(reader.read())
        except RledError:
            raise
        except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
            reason = str(error).partition("\n")[0]
            raise RledError(f"{path} is damaged or not a Parquet file ({reason})") from None
    return from_frame(str(path), frame, first_row=1)


def from_arrow(source: str, stream: Any) -> Table:
    """Anything that speaks Arrow's stream interface, such as a Polars frame or the result of a DuckDB query."""
    import pyarrow  # slow to import

    table = pyarrow.table(stream)
    check_size(source, *table.shape)
    return from_frame(source, _to_pandas(table))


def _to_pandas(table: Any) -> Any:
    """Integers beside a null stay integers, since long ids would not survive as floats."""
    return table.to_pandas(split_blocks=True, integer_object_nulls=True)


def from_frame(source: str, frame: Any, first_row: int = 0) -> Table:
    """Levels of the index that have a name count as columns."""
    check_size(source, *frame.shape)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())
    return _table(source, [(str(name), _values(column)) for name, column in columns], first_row, len(frame))


def from_arrays(source: str, arrays: Mapping[Any, Any], n_rows: int = 0) -> Table:
    """An array `x` with two axes gives the columns x_0, x_1 and so on."""
    columns = {str(name): _array(values) for name, values in arrays.items()}
    # Logs of episodes often hold one more observation than actions: the last next state.
    n_actions = next(
        (len(values) for name, values in columns.items() if loose(name) in USUAL_NAMES["action"] and values.ndim), -2
    )
    for name in [name for name, values in columns.items() if values.shape[:1] == (n_actions + 1,)]:
        if loose(name) in _OBSERVATIONS:
            columns[name], columns[f"next_{name}"] = columns[name][:-1], columns[name][1:]
    return _table(source, list(columns.items()), 0, n_rows)


def from_matrix(source: str, matrix: Any, names: list[str] | None) -> Table:
    """Columns by position. Without `names` they are called 0, 1 and so on."""
    values = _array(matrix)
    if values.dtype.names:
        return from_arrays(source, {name: values[name] for name in values.dtype.names})
    if names and values.ndim < 2:
        values = values.reshape((-1, 1) if len(names) == 1 else (1, -1))
    if values.ndim != 2 or (names and values.shape[1] != len(names)):
        expected = f"the {len(names)} columns {', '.join(names)}" if names else "rows and columns"
        raise RledError(f"{source} has the shape {values.shape}; expected {expected}")
    return from_arrays(source, dict(zip(names or range(values.shape[1]), values.T, strict=True)), len(values))


def _array(values: Any) -> Cells:
    # Objects keep a list's numbers from turning into text beside its words.
    return np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asarray(values)


def _values(column: Any) -> Cells:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "m":
        return column.to_numpy() / np.timedelta64(1, "s")
    values = column.to_numpy(dtype=object, copy=True)
    values[np.asarray(column.isna())] = None
    return values


def _table(source: str, columns: list[tuple[str, Cells]], first_row: int, n_rows: int) -> Table:
    """`n_rows` counts where there is no column, as for a policy that needs none."""
    if not columns:
        if n_rows:
            return Table(source, {}, np.arange(n_rows) + first_row)
        raise RledError(f"{source} is empty")
    first, n_rows = columns[0][0], len(np.atleast_1d(columns[0][1]))
    for name, values in columns:
        if values.shape[:1] != (n_rows,):
            raise RledError(f"{source}: {name!r} has the shape {values.shape}, and {first!r} has {n_rows} rows")
    flat = [column for name, values in columns for column in _flattened(source, name, values)]
    check_size(source, n_rows, len(flat))
    texts = frozenset(name.strip() for name, values in flat if any(isinstance(value, str) for value in values[:100]))
    names, cells = [name for name, _ in flat], [_cells(values) for _, values in flat]
    return Table.of(source, names, cells, np.arange(n_rows) + first_row, text_columns=texts)


def _flattened(source: str, name: str, values: Cells) -> Iterator[tuple[str, Cells]]:
    """A vector or a record in each row becomes several columns, unless it lists the allowed actions."""
    is_list_of_actions = "allowed" in loose(name)
    if values.ndim == 1 and values.dtype == object and not is_list_of_actions:
        filled = [value for value in values if value is not None]
        if filled and all(isinstance(value, Mapping) for value in filled):
            for key in dict.fromkeys(key for value in filled for key in value):
                yield from _flattened(
                    source, f"{name}_{key}", np.fromiter(((value or {}).get(key) for value in values), object)
                )
            return
        sizes = {len(value) if isinstance(value, _SEQUENCES) else 0 for value in filled}
        if len(sizes) == 1 and 0 not in sizes:
            gap = np.full(np.shape(list(filled[0])), None)
            values = np.array([gap if value is None else list(value) for value in values])
    if values.ndim == 1 or not values.size:
        yield name, values.reshape(-1)[: len(values)]
        return
    values = values.reshape(len(values), -1)
    check_size(source, *values.shape)
    if is_list_of_actions:
        is_mask = values.dtype.itemsize == 1 and values.dtype.kind in "iu" and values.max() <= 1  # as Gymnasium's are
        yield name, np.array([_text(row > 0 if is_mask else row) for row in values], dtype=object)
    elif values.shape[1] == 1:
        yield name, values[:, 0]
    else:
        yield from ((f"{name}_{number}", column) for number, column in enumerate(values.T))


def _cells(values: Cells) -> Cells:
    if values.dtype.kind in "biuf":
        return values
    if all(isinstance(value, float) or value is None for value in values):
        return values.astype(float)
    return np.array([_text(value) for value in values], dtype=TEXT)


def _text(value: Any) -> str:
    if isinstance(value, _SEQUENCES):
        return "|".join(_text(each).lstrip(TYPED) for each in value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    return "" if value is None or (isinstance(value, float) and value != value) else marked(value)
