"""The paper's criterion and std, and their intervals, from scores whose answers are known."""

import numpy as np
import pytest
from scipy import stats

from rled.experiment.records import Batch, RawReturns, Results
from rled.experiment.store import Store
from rled.experiment.summary import mean_interval, read_contents, std_interval, summarise
from tests.experiment.stores import add_run, label


def summary_of(folder):
    return summarise(read_contents(Store(folder)).scores)


def test_the_std_is_taken_within_each_mdp_and_then_averaged(tmp_path):
    add_run(tmp_path, {label(): [[0.1, 0.3], [0.5, 1.1]]})
    (row,) = summary_of(tmp_path).itertuples()
    assert (row.n, row.loss, row.std) == pytest.approx((4, 0.5, (0.1 + 0.3) / 2))


@pytest.mark.parametrize("shape", [(60, 10), (1, 100)], ids=["MDPs", "data sets"])
def test_the_intervals_are_scipys_over_independent_units(shape):
    rng = np.random.default_rng(0)
    losses = rng.normal(size=(shape[0], 1)) + 0.3 * rng.exponential(size=shape)
    env_indices = np.arange(shape[0]).repeat(shape[1])
    many = shape[0] > 1
    for interval, units, statistic in [
        (mean_interval, losses.mean(axis=1) if many else losses[0], np.mean),
        (std_interval, losses.std(axis=1) if many else losses[0], np.mean if many else np.std),
    ]:
        theirs = stats.bootstrap([units], statistic, method="percentile", rng=rng).confidence_interval
        assert interval(losses.ravel(), env_indices, 0) == pytest.approx(tuple(theirs), abs=0.08 * np.ptp(theirs))


def test_one_fit_has_no_interval(tmp_path):
    add_run(tmp_path, {label(): [[0.1]]})
    assert summary_of(tmp_path)[["ci_low", "ci_high"]].isna().all(axis=None)


def test_a_row_depends_on_neither_other_rows_nor_repeated_fits(tmp_path):
    losses = np.random.default_rng(0).random((4, 3))
    add_run(tmp_path / "alone", {label(): losses})
    add_run(tmp_path / "among", {label(algo="apid"): 2 * losses, label(): losses[:2]})
    add_run(tmp_path / "among", {label(): losses})
    assert summary_of(tmp_path / "among").iloc[1].tolist() == summary_of(tmp_path / "alone").iloc[0].tolist()


def test_only_the_code_of_a_labels_latest_run_counts(tmp_path):
    add_run(tmp_path, {label(): [[0.1, 0.1, 0.1]], label(seed=1): [[0.7]]}, code="b")
    add_run(tmp_path, {label(): [[0.2, 0.2]]}, code="a")
    assert summary_of(tmp_path)[["n", "loss"]].to_numpy().tolist() == [[2, 0.2], [1, 0.7]]
    assert read_contents(Store(tmp_path)).n_superseded == 3


def test_warnings_are_counted_once_for_each_fit(tmp_path):
    for seconds in (1.0, 2.0):  # two runs computed the same fits
        warnings = [(0, 0, "capped"), (0, 1, "capped"), (0, 1, "cycled")]
        Store(tmp_path).add(Batch([Results("key", label(), [0, 0], [0, 1], [0.1, 0.2], [seconds] * 2, warnings)]))
    counts = read_contents(Store(tmp_path)).warnings
    assert counts[["warning", "n"]].to_numpy().tolist() == [["capped", 2], ["cycled", 1]]


def test_fits_that_were_stored_without_returns_leave_them_empty(tmp_path):
    older = Results("key", label(), [0], [0], [0.1], [1.0])
    newer = Results("key", label(), [0], [1], [0.2], [1.0], returns=[RawReturns(8.0, 10.0, 0.0)])
    Store(tmp_path).add(Batch([newer, older]))
    scores = read_contents(Store(tmp_path)).scores
    np.testing.assert_array_equal(scores[["loss", *RawReturns._fields]], [[0.1, *[np.nan] * 3], [0.2, 8, 10, 0]])
