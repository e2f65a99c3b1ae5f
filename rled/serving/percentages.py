"""10% is read as 0.1. That is a hundred times off where the training table wrote it as 10, or the other way round."""

from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from rled.arrays import Floats
from rled.errors import RledError
from rled.io.cells.cells import mask_of
from rled.io.cells.numbers import NumberReader
from rled.io.table import Table
from rled.io.text import quoted
from rled.policies.file import About


def check_percentages(about: About, table: Table, decimal: str | None, renamed: Mapping[str, str]) -> None:
    """Refuse cells that have gained or lost their percent signs, if the other reading fits the training rows better.

    `renamed` gives the table's name for a policy's column, where the two differ.
    """
    if about.spellings is None or about.profile is None:
        return
    for column, profile in zip(about.schema.columns, about.profile.columns, strict=True):
        name, spelling = table.find(renamed.get(column.name, column.name)), about.spellings.get(column.name)
        if not (name and spelling and profile.is_number):
            continue
        cells, has_signs = table[name], "%" not in spelling.marks
        is_signed = mask_of(pc.match_substring(cells.array, "%")) if cells.is_text else np.zeros(len(cells), dtype=bool)
        if not (is_changed := is_signed == has_signs).any():
            continue
        as_read = _size(NumberReader(table, decimal).read(name)[is_changed])
        usual = _size(np.array(profile.levels if any(profile.levels) else [profile.low, profile.high]))
        other, largest = as_read * (100 if has_signs else 0.01), max(-profile.low, profile.high)
        is_plausible = other <= largest or not profile.low <= as_read <= profile.high
        if is_plausible and abs(np.log(other / usual)) < abs(np.log(as_read / usual)):
            raise RledError(
                f"{table.source}, column {quoted(name)} has cells that read as about {as_read:g}, and the policy "
                f"learned from about {usual:g}, written {'without' if has_signs else 'with'} a percent sign; "
                "write them as they were then"
            )


def _size(values: Floats) -> float:
    """The median of the magnitudes above 0, or NaN."""
    sizes = np.abs(values[np.abs(values) > 0])
    return float(np.median(sizes)) if len(sizes) else np.nan
