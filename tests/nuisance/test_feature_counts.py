import numpy as np
import pytest

from rled.data.index import StateIndex
from rled.mdp.sampling import sample_trajectories
from rled.nuisance.feature_counts import count_model
from rled.plugin import Demonstrations, RewardFeatures, RledError, Schema, Transitions
from tests.games import random_features
from tests.support import random_mdp

STATES = np.arange(3.0)[:, None]
FEATURES = RewardFeatures(("height",), STATES, np.array([[0.1], [0.2], [0.3]]))
NO_LOG = Transitions.empty(Schema.numeric(["s"], [0, 1]))


def log_of(*rows):
    states, actions, successors, terminated = np.array(rows).T
    return Transitions(
        states=states[:, None],
        actions=actions,
        rewards=0 * actions,
        next_states=successors[:, None],
        terminated=terminated,
    )


def test_consecutive_demonstrations_and_the_log_are_counted_together():
    shown = Demonstrations(states=STATES[[0, 1, 0, 1]], actions=[0, 1, 0, 1], episodes=[0, 0, 1, 1])
    model, counts = count_model(shown, log_of((0, 0, 2, False), (1, 1, 1, False)), FEATURES, 2, 0.9)
    order = StateIndex.of(model.states).find(STATES)
    np.testing.assert_array_equal(counts[order], [[3, 0], [0, 1], [0, 0]])  # nothing joins one episode to the next
    np.testing.assert_allclose(model.transitions.toarray()[order[0] * 2, order], [0, 2 / 3, 1 / 3])
    np.testing.assert_array_equal(model.start[order], [1, 0, 0])


def test_demonstrations_that_are_rows_of_the_log_are_counted_once():
    shown = Demonstrations(states=STATES[[0, 1]], actions=[0, 1], episodes=[0, 0])
    assert count_model(shown, log_of((0, 0, 1, False), (1, 1, 2, False)), FEATURES, 2, 0.9)[1].sum() == 2


@pytest.mark.parametrize(("arrival", "height"), [(2, 0.3), (99, 0.1)])
def test_an_ending_keeps_the_features_of_its_state_or_else_of_the_last_one(arrival, height):
    shown = Demonstrations(states=STATES[:1], actions=[0])
    model, _ = count_model(shown, log_of((0, 0, arrival, True)), FEATURES, 2, 0.5)
    np.testing.assert_allclose(model.expectations(np.zeros(2, dtype=int)), [0.1 + height])


@pytest.mark.parametrize(("n_episodes", "n_endings"), [(1, 0), (12, 1)])
def test_a_step_that_always_comes_last_is_taken_to_end_the_episode(n_episodes, n_endings):
    states, episodes = np.tile([0, 1, 2], n_episodes), np.arange(n_episodes).repeat(3)
    shown = Demonstrations(states=STATES[states], actions=0 * states, episodes=episodes)
    assert count_model(shown, NO_LOG, FEATURES, 2, 0.9)[0].endings.sum() == n_endings


def test_the_counts_approach_the_true_dynamics():
    mdp = random_mdp(0)
    log = sample_trajectories(mdp, np.full((6, 3), 1 / 3), 5000, 10, np.random.default_rng(0))
    shown = Demonstrations(states=log.states[:1], actions=log.actions[:1])
    model, _ = count_model(shown, log, random_features(mdp, 0), 3, mdp.gamma)
    order = StateIndex.of(model.states).find(mdp.dynamics.states)
    counted = model.transitions.toarray().reshape(6, 3, 6)[order][:, :, order]
    np.testing.assert_allclose(counted.reshape(-1, 6), mdp.dynamics.transitions.toarray(), atol=0.04)


def test_a_state_without_features_is_named():
    with pytest.raises(RledError, match=r"\[7.0\] has no reward features"):
        count_model(Demonstrations(states=[[7]], actions=[0]), NO_LOG, FEATURES, 2, 0.9)
