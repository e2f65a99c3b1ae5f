import numpy as np

from rled.features.screening import foretelling
from rled.nuisance.tried import tried_nearby


def test_an_action_is_untried_where_it_was_never_taken_however_the_model_hedges():
    rng = np.random.default_rng(0)
    score = rng.random(4000)
    taken = ((score > 0.3) & (rng.random(4000) < 0.5)).astype(int)
    hedged = 0.2 + 0.4 * score
    is_tried = tried_nearby(np.column_stack([1 - hedged, hedged]), taken)
    assert is_tried[:, 0].all()
    assert np.mean(is_tried[:, 1] == (score > 0.3)) > 0.99


def test_a_small_trial_supports_both_arms():
    assert tried_nearby(np.full((12, 2), 0.5), np.arange(12) % 2).all()


def test_the_screen_finds_what_foretells_and_is_not_fooled_by_units():
    units, alarms = np.arange(2000) // 40, []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        candidates = np.column_stack([rng.normal(size=(50, 3))[units], rng.normal(size=2000)])
        residuals = rng.normal(size=50)[units] + 0.5 * candidates[:, 3]
        chosen = foretelling(candidates, residuals[:, None], np.empty((2000, 0)), units, 4)
        assert 3 in chosen
        alarms.append(len(chosen) > 1)
    assert sum(alarms) <= 2
