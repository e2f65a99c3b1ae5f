import numpy as np
import pytest
from scipy import sparse

from rled.algos.apprenticeship.expectations import estimate_expert
from rled.mdp.feature_model import FeatureModel
from rled.mdp.sampling import sample_trajectories
from rled.plugin import Demonstrations, Dynamics, FiniteMDP, RewardFeatures, Schema

STATES = np.arange(3.0)[:, None]


def corridor():
    """Action 0 stays and action 1 moves on. The last of three states ends the episode. γ is a half."""
    steps = sparse.csr_array(np.eye(3)[[0, 1, 1, 2, 2, 2]])
    dynamics = Dynamics(Schema.numeric(["s"], [0, 1]), STATES, steps, np.eye(3)[0], np.array([False, False, True]))
    return FeatureModel.of(dynamics, RewardFeatures.indicators(STATES), 0.5)


def shown(states, actions, **more):
    return Demonstrations(states=STATES[states], actions=actions, **more)


def test_a_cut_trajectory_is_summed_as_it_is_or_stretched_to_the_full_mass():
    demonstrations = shown([0, 1], [1, 0], episodes=[0, 0])
    plain, stretched = (estimate_expert(corridor(), demonstrations, complete) for complete in (False, True))
    np.testing.assert_allclose(plain.expectations, [1, 0.5, 0])
    np.testing.assert_allclose(stretched.expectations, [4 / 3, 2 / 3, 0])
    assert (plain.missing_mass, plain.tail_error, stretched.tail_error) == (0.25, 0.5, 1.0)


def test_a_trajectory_that_ends_keeps_the_features_of_its_ending():
    estimate = estimate_expert(corridor(), shown([0, 1], [1, 1], episodes=[0, 0]), complete_tails=True)
    np.testing.assert_allclose(estimate.expectations, corridor().expectations(np.array([1, 1, 1])))
    np.testing.assert_allclose(estimate.expectations, [1, 0.5, 0.5])
    assert estimate.missing_mass == pytest.approx(0)


@pytest.mark.parametrize("order", [{}, {"episodes": [0, 1]}, {"episodes": [0, 0], "steps": [0, 5]}])
def test_rows_that_are_not_consecutive_are_trajectories_of_their_own(order):
    estimate = estimate_expert(corridor(), shown([0, 1], [0, 0], **order), complete_tails=False)
    assert estimate.n_trajectories == 2
    np.testing.assert_allclose(estimate.expectations, [0.5, 0.5, 0])


@pytest.mark.parametrize("cuts", ["none", "at a time limit", "at random", "after every step"])
def test_where_any_step_can_end_an_episode_a_cut_is_not_mistaken_for_an_ending(cuts):
    steps, states, rng = sparse.csr_array([[0.95, 0.05], [0, 1]]), STATES[:2], np.random.default_rng(0)
    dynamics = Dynamics(Schema.numeric(["s"], [0]), states, steps, np.eye(2)[0], np.array([False, True]))
    model = FeatureModel.of(dynamics, RewardFeatures.indicators(states), 0.9)
    horizon = {"at a time limit": 5, "after every step": 1}.get(cuts, 400)
    rows = sample_trajectories(FiniteMDP(dynamics, np.zeros((2, 1)), 0.9), np.ones((2, 1)), 4000, horizon, rng)
    if cuts == "at random":
        rows = rows.take(rows.steps < rng.geometric(0.2, 4000)[rows.episodes])
    estimate = estimate_expert(model, rows, complete_tails=True)
    np.testing.assert_allclose(estimate.expectations, model.expectations(np.zeros(2, dtype=int)), rtol=0.05)
