import numpy as np
import pandas as pd
import pytest

from rled.algos.apprenticeship.lpal import LPAL
from rled.algos.base import no_progress
from rled.envs.finite.driving import POOR_EXPERT, Driving
from rled.experiment.driving import run_driving
from rled.mdp.feature_model import FeatureModel
from rled.reporting.driving import write_driving
from tests.support import ROOT

MDP = Driving().build(None)
MODEL = FeatureModel.of(MDP.dynamics, MDP.reward_features, MDP.gamma)


def successors(state, action):
    number = MDP.dynamics.states.tolist().index(state)
    return sorted(MDP.dynamics.states[MDP.dynamics.transitions[[number * 3 + action]].indices].tolist())


def test_the_first_action_picks_the_speed_and_later_ones_steer():
    assert MDP.dynamics.n_states == 1531
    assert successors([-1, 160, 160, 10], 2) == [[2, 160, lane, 10] for lane in (140, 160, 180)]
    assert successors([1, 160, 140, 150], 1) == [[1, 155, 140, 190]]
    assert successors([2, 200, 140, 130], 2) == [[2, 200, lane, 10] for lane in (140, 160, 180)]


def test_the_scripted_teacher_is_about_as_poor_as_the_authors():
    np.testing.assert_allclose(MODEL.expectations(MDP.teacher), POOR_EXPERT, atol=0.05)


def test_the_game_value_is_0_because_the_teacher_never_leaves_the_road():
    outcome = LPAL(break_ties=False).play(MODEL, np.array(POOR_EXPERT), no_progress)
    assert outcome.diagnostics["game_value"] == pytest.approx(0, abs=1e-7)


@pytest.mark.slow
def test_the_experiment_gives_the_published_table(tmp_path):
    results = run_driving(rounds=500, seed=0)
    np.testing.assert_allclose(results.expectations["mwal"], [9.120, 4.828, 5.000], atol=0.001)
    np.testing.assert_allclose(results.expectations["projection"], POOR_EXPERT, atol=0.001)
    write_driving(results, tmp_path)
    written, published = (pd.read_csv(out / "feature_expectations.csv") for out in (tmp_path, ROOT / "outputs/driving"))
    assert list(written) == ["method", "speed", "collision", "off_road"]
    pd.testing.assert_frame_equal(written, published, atol=0.01)
