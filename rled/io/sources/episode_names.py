"""`--episode a,b`: several columns that together name an episode, as one more column under that name."""

import pyarrow.compute as pc

from rled.io.cells.cells import Cells
from rled.io.spec import Spec, names_in
from rled.io.table import Table

_BETWEEN = " ¦ "


def episode_parts(table: Table, spec: Spec) -> list[str]:
    """The table's columns that name an episode, if the spec gives several and they are all there."""
    columns = [table.find(name) for name in names_in(spec.episode or "")]
    return list(map(str, columns)) if len(columns) > 1 and all(columns) else []


def with_episode_names(table: Table, spec: Spec) -> Table:
    """A row that lacks one of the parts has no episode."""
    if spec.episode and not table.find(spec.episode) and (columns := episode_parts(table, spec)):
        parts = [table[column].as_text() for column in columns]
        texts = [pc.if_else(part.blanks, None, part.array) for part in parts]
        table.add(spec.episode, Cells.of_text(pc.binary_join_element_wise(*texts, _BETWEEN)))
    return table
