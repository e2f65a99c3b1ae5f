from dataclasses import replace

import numpy as np
import pytest

from rled.data.folds import unit_folds
from rled.data.records import Decisions
from rled.data.sampling import sample_units
from rled.nuisance.cross_fit import cross_fit


def decisions_in(episodes):
    return Decisions(states=np.zeros((len(episodes), 1)), actions=np.zeros(len(episodes)), episodes=episodes)


@pytest.mark.parametrize("n_episodes", [1, 2, 20])
def test_folds_are_even_and_keep_episodes_whole(n_episodes):
    episodes = np.arange(200) * n_episodes // 200
    folds = unit_folds(decisions_in(episodes), np.random.default_rng(0), 5)
    assert np.bincount(folds).tolist() == ([100] * 2 if n_episodes == 2 else [40] * 5)
    assert len(set(zip(episodes, folds, strict=True))) == (5 if n_episodes == 1 else n_episodes)


def test_folds_keep_units_whole():
    units = np.arange(200) % 20
    folds = unit_folds(replace(decisions_in(np.arange(200)), units=units), np.random.default_rng(0))
    assert len(set(zip(units, folds, strict=True))) == 20


def test_a_sample_holds_whole_episodes_from_all_over_the_log():
    rows = sample_units(decisions_in(np.arange(20_000) // 2), 1000, np.random.default_rng(0))
    assert np.bincount(rows % 2).tolist() == [500, 500]
    assert len(set(rows // 2)) == 500
    assert rows.mean() == pytest.approx(10_000, rel=0.1)


def test_cross_fitting_with_a_fold_a_row_leaves_one_out():
    values = np.array([1.0, 2, 4, 9])
    fitted = cross_fit(lambda rows: values[rows].mean(), np.array([2, 0, 3, 1]))
    np.testing.assert_allclose(fitted.held_out(lambda mean, rows: np.full(len(rows), mean)), (16 - values) / 3)
