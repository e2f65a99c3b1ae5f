"""The column whose value dependent rows share, such as a customer's or a shop's id."""

from collections.abc import Sequence

import numpy as np

from rled.arrays import Ints, count_distinct
from rled.io.rows.episodes import number_labels
from rled.io.table import Table


def is_constant_within(table: Table, column: str, groups: str) -> bool:
    """Whether rows that share their value in `groups` also share that in `column`."""
    own, others = (table[name].coded[1] for name in (column, groups))
    return count_distinct(others * (own.max() + 1) + own) == others.max() + 1


def choose_unit(table: Table, ids: Sequence[str]) -> str:
    """The one among some repeating ids whose rows a sample of a long log keeps together.

    Of nested ids, such as customers in shops, it is the widest. Of crossed ones, such as customers and products, it
    is the one with the most values.
    """
    unit, *others = sorted(ids, key=lambda column: -table[column].n_distinct)
    for column in others:
        if is_constant_within(table, column, unit):
            unit = column
    return unit


def read_units(table: Table, column: str, episodes: Ints, exact_labels: bool) -> Ints:
    """Each row's unit: that of its episode's first row in the table. An episode with none is a unit of its own."""
    labels = number_labels(table, column, exact_labels)
    labels = np.where(table[column].blanks, labels.max() + 1 + episodes, labels)
    _, firsts, numbers = np.unique(episodes, return_index=True, return_inverse=True)
    return labels[firsts][numbers]
