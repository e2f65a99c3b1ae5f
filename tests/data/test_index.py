import struct

import numpy as np

from rled.data.index import hash_rows
from rled.data.recurrence import are_whole


def split_mix(word):
    word = (word + 0x9E3779B97F4A7C15) % 2**64
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
    return word ^ word >> 31


def test_a_long_table_is_hashed_as_split_mix_does_row_by_row():
    rows, start = np.random.default_rng(0).normal(size=(10_000, 2)), np.full(10_000, 7, dtype=np.uint64)
    words = struct.iter_unpack("QQ", rows.tobytes())
    assert hash_rows(rows, start).tolist() == [split_mix(split_mix(7 ^ first) ^ second) for first, second in words]
    assert (start == 7).all()


def test_one_fraction_at_the_end_of_a_long_column_counts():
    values = np.append(np.arange(10_000.0), np.nan)
    assert are_whole(values)
    assert not are_whole(np.append(values, 0.5))
