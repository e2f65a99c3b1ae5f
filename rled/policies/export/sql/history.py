"""The summaries of an episode's earlier rows, as window functions."""

from rled.errors import RledError
from rled.io.spec import COUNTED_COLUMN
from rled.policies.export.sql.cells import CellReader
from rled.policies.export.sql.program import Program, case, indicator, number
from rled.policies.file import History


def history_cells(program: Program, reader: CellReader, history: History, names: list[str]) -> dict[str, str]:
    """Those among the `names`. A row's episode and step are keys, so no two rows are taken for one."""
    summaries = [each for each in history.summaries() if each.name in names]
    if not (summaries or COUNTED_COLUMN in names):
        return {}
    if history.step is None:
        raise RledError("a database keeps no order of rows, and this policy reads earlier ones; fit it with --step")
    episode = ", ".join(reader.folded(name, ()) for name in history.episode_columns) or "0"
    window = f"PARTITION BY {episode} ORDER BY {_step(program, reader, history.step, history.has_dates)}"

    def earlier(function: str, values: str) -> str:
        frame = "" if function == "LAG" else " ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
        return program.let(f"COALESCE({function}({values}) OVER ({window}{frame}), 0)")

    cells = {COUNTED_COLUMN: program.let(f"1 + {earlier('SUM', '1')}")}
    for summary in summaries:
        values = f"COALESCE({reader.number(summary.column)}, 0)" if summary.column else "1"
        if summary.action is not None:
            codes = {str(label): code for code, label in enumerate(history.actions)}
            values += " * " + indicator(f"{reader.code(history.action, codes, -1)} = {summary.action}")
        value = earlier({"last": "LAG", "total": "SUM", "mean": "AVG"}[summary.kind], values)
        rounded = f"FLOOR({program.write('CAST(:a AS DOUBLE)', value)} * {number(1e9)} + 0.5) / {number(1e9)}"
        cells[summary.name] = program.let(rounded, summary.name)
    return cells


def _step(program: Program, reader: CellReader, column: str, has_dates: bool) -> str:
    if not has_dates:
        return reader.number(column)
    text = reader.text(column)
    failure = program.write("CAST(:a AS TEXT)", program.failure(f"{column} is no date such as 2025-01-31", text))
    return program.let(case([(f"{text} LIKE '____-__-__%'", text)], failure))
