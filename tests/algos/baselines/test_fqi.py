from dataclasses import replace

import numpy as np
import pytest

from rled.algos.base import Problem
from rled.algos.baselines.fqi import FQI
from rled.data.records import Transitions
from rled.data.schema import Schema

STATES = np.arange(4.0)[:, None]
SCHEMA = Schema.numeric(["place"], ["left", "right", "unlogged"])


def corridor(scale=1.0):
    """Four places in a row. A step costs 1, and the step right from the last one ends the episode."""
    places, actions = np.tile(np.divmod(np.arange(8), 2), 10)
    following = places + 2 * actions - 1
    return Transitions(
        states=places[:, None],
        actions=actions,
        rewards=np.full(80, -scale),
        next_states=following.clip(0, 3)[:, None],
        terminated=following == 4,
    )


def fit(log, **settings):
    return FQI(n_trees=3, **settings).fit(Problem(SCHEMA, 0.9, transitions=log), np.random.default_rng(0))


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e9])
def test_q_is_exact_on_a_corridor_and_an_unlogged_action_comes_last(scale):
    q = fit(corridor(scale)).policy.scores(STATES) / scale
    values = -(1 - 0.9 ** np.array([4, 3, 2, 1])) / 0.1
    np.testing.assert_allclose(q[:, :2], np.column_stack([-1 + 0.9 * values[[0, 0, 1, 2]], values]), rtol=1e-6)
    assert (q[:, 2] < q[:, :2].min(axis=1)).all()


def test_a_backup_takes_only_the_actions_on_offer():
    only_left = np.tile([True, False, False], (80, 1))
    q = fit(replace(corridor(), next_allowed=only_left)).policy.scores(STATES)
    np.testing.assert_allclose(q[:, 1], [-10, -10, -10, -1], rtol=1e-3)


def test_a_long_log_is_sampled():
    assert fit(corridor(), max_rows=30).diagnostics["log_rows_used"] == 30
