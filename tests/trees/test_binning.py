import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rled.trees.binning import MAX_BINS, Bins


@given(st.integers(0, 10_000), st.sampled_from([1, 3, 256, 257, 5000]), st.sampled_from([0.0, 0.9]))
def test_each_value_lies_in_its_bin_and_few_values_get_a_bin_each(seed, n_values, share_of_zeros):
    rng = np.random.default_rng(seed)
    values = rng.choice(rng.normal(size=n_values), size=3000) * (rng.random(3000) >= share_of_zeros)
    bins = Bins.of_cells(values[:, None], 1)
    lowest, highest = bins.lowest[: bins.starts[1]], bins.highest[: bins.starts[1]]
    np.testing.assert_array_equal(bins.codes[0], np.searchsorted(highest, values))
    assert (lowest[bins.codes[0]] <= values).all()
    assert (highest[:-1] < lowest[1:]).all()
    assert len(highest) <= MAX_BINS
    if len(np.unique(values)) <= MAX_BINS:
        np.testing.assert_array_equal(highest, np.unique(values))


def test_many_values_share_the_bins_evenly():
    values = np.random.default_rng(0).exponential(size=(10 * MAX_BINS, 1))
    assert np.bincount(Bins.of_cells(values, 1).codes[0]).tolist() == [10] * MAX_BINS


@pytest.mark.parametrize("common", [-1.0, 500.5, 2000.0])
def test_a_value_that_fills_most_rows_has_its_own_bin_and_leaves_the_rest_to_the_others(common):
    values = np.append(np.full(100_000, common), np.arange(1000.0))
    *others, largest = np.sort(np.bincount(Bins.of_cells(values[:, None], 1).codes[0]))
    assert largest == 100_000
    assert max(others) == 4


def test_the_last_input_is_the_action():
    bins = Bins.of_cells(np.array([[5.0], [2.0]]), 3)
    assert bins.codes.tolist() == [[1, 1, 1, 0, 0, 0], [0, 1, 2, 0, 1, 2]]
    assert bins.starts.tolist() == [0, 2, 5]
