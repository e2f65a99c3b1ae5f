import numpy as np
import pytest

from rled.nuisance.twins import Twins


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_the_systematic_share_is_that_of_the_variance(share):
    """The error has opposite signs under the two actions, so twins must share theirs."""
    rng = np.random.default_rng(0)
    x, actions = rng.uniform(-np.pi, np.pi, 4000), rng.integers(2, size=4000)
    residuals = np.sqrt(2 * share) * np.sin(x) * (2 * actions - 1) + np.sqrt(1 - share) * rng.normal(size=4000)
    twins = Twins.within(actions, x[:, None], np.arange(4000))
    assert twins.systematic_share(residuals) == pytest.approx(share, abs=0.05)


def test_noise_that_a_unit_shares_is_still_noise():
    rng = np.random.default_rng(0)
    x, residuals = rng.normal(size=(2, 1000)).repeat(3, axis=1)
    assert Twins.within(np.zeros(3000, int), x[:, None], np.arange(3000) // 3).systematic_share(residuals) < 0.08
