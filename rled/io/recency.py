"""Which episodes of a log are the latest."""

import numpy as np

from rled.arrays import Floats
from rled.io.cells.dates import holds_dates, read_dates
from rled.io.experience import Experience
from rled.io.times.moments import Moments


def start_times(experience: Experience) -> tuple[Floats, str]:
    """A number (E,) that rises with each episode's start, and what it was taken from."""
    reader, log = experience.source, experience.log
    table, rows = reader.table, np.asarray(log.table_rows)[log.starts()]
    if column := table.find(reader.spec.time or ""):
        return np.nan_to_num(Moments.read(table, column, reader.spec).values)[rows], f"the column {column!r}"
    if reader.timeline.steps is not None and reader.timeline.counter is None:
        return reader.timeline.steps[rows], f"the column {reader.roles.single['step']!r}"
    dated = [name for name in table.columns if holds_dates([table[name]])]
    if len(dated) == 1:
        return np.nan_to_num(read_dates(table, dated[0], reader.spec.date_format))[rows], f"the column {dated[0]!r}"
    return rows.astype(float), "the order of the file" + (", since several columns hold dates" if dated else "")
