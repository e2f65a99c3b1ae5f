import numpy as np
import pytest

from rled.data.index import distinct
from rled.envs.finite import sepsis
from rled.experiment.tasks import Dataset, make_task
from rled.mdp.planning import evaluate_policy
from rled.plugin import RledError


@pytest.fixture(scope="module")
def task():
    return make_task(sepsis.Sepsis(), 0, 0)


def test_the_chances_of_survival_are_the_known_ones(task):
    mdp, dynamics = task.mdp, task.mdp.dynamics
    assert (len(distinct(dynamics.states)[0]), dynamics.n_actions, mdp.gamma) == (716, 25, 1)
    policies = np.full((716, 25), 1 / 25), mdp.behaviour, task.expert
    values = [dynamics.start @ evaluate_policy(dynamics.continuation, mdp.rewards, 1.0, each) for each in policies]
    np.testing.assert_allclose(values, [0.7801, 0.7818, 0.8751], atol=5e-5)


def test_the_own_behaviour_is_the_clinicians(task):
    log = task.problem(Dataset(random_trajectories=4000, random_horizon=500, behaviour="own"), 0).transitions
    assert log.terminated.sum() == 4000
    assert log.rewards.sum() / 4000 == pytest.approx(0.7818, abs=0.02)
    np.testing.assert_array_equal(log.rewards, log.next_states[:, -1] == 2)
    assert log.action_probabilities.mean() > 3 / 25


def test_without_the_package_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(sepsis, "find_spec", lambda name: None)
    with pytest.raises(RledError, match=r"pip install '.\[sepsis\]'"):
        sepsis.Sepsis().build(None)
