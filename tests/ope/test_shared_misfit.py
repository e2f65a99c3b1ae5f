"""What the models of the reward and of the actions both miss."""

import numpy as np
import pandas as pd
import pytest

import rled
from rled.nuisance.neighbours import residuals_nearby


def gain_under(cause, seed):
    """Of always acting, which does nothing. The `cause` drives both the action and the reward."""
    rng = np.random.default_rng(seed)
    x, y, z = rng.normal(size=(3, 2000))
    level = cause(x, y)
    actions, rewards = 1 * (1.5 * level + rng.logistic(size=2000) > 0), rng.normal(2 * level, 0.5)
    log = pd.DataFrame({"x": x, "y": y, "z": z, "action": actions, "reward": rewards})
    return rled.evaluate(rled.always(1), log, other_columns="before", quiet=True).gain


@pytest.mark.parametrize("seed", range(2))
def test_a_cause_that_is_too_rough_for_both_models_widens_the_interval_to_the_truth(seed):
    gain = gain_under(lambda x, y: 1.4 * np.sin(x**2 + y**2), seed)
    assert gain.ci_low < 0 < 0.15 < gain.estimate


def test_a_plain_cause_does_not():
    gain = gain_under(lambda x, y: 0.7 * x, 0)
    efficient = 3.29 * 0.5 * np.sqrt(np.exp(1.05**2 / 2) / 2000)  # σ·√(E[1/b − 1]/n)
    assert gain.ci_high - gain.ci_low == pytest.approx(efficient, rel=0.25)


def test_neighbours_show_a_smooth_residual_and_neither_noise_nor_what_a_unit_shares():
    rng = np.random.default_rng(0)
    inputs, units = rng.normal(size=(3000, 10)), np.arange(3000)
    smooth, noise = np.sin(5 * inputs[:, 3]), rng.normal(size=3000)

    def nearby(inputs, residuals, units):
        return residuals_nearby(inputs, inputs[:, 3], residuals, units, rng)

    assert np.std(nearby(inputs, smooth, units) - smooth) < 0.15
    assert nearby(inputs, noise, units).std() < 0.15
    assert nearby(inputs[units // 3], noise[units // 3], units // 3).std() < 0.25
