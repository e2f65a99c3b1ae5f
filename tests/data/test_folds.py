import numpy as np
import pytest

from rled.data.folds import episode_folds
from rled.data.records import Decisions


@pytest.mark.parametrize("n_episodes", [1, 2, 20])
def test_folds_are_even_and_keep_episodes_whole(n_episodes):
    episodes = np.arange(200) * n_episodes // 200
    decisions = Decisions(states=np.zeros((200, 1)), actions=np.zeros(200), episodes=episodes)
    folds = episode_folds(decisions, 5, np.random.default_rng(0))
    assert np.bincount(folds).tolist() == ([100] * 2 if n_episodes == 2 else [40] * 5)
    assert len(set(zip(episodes, folds, strict=True))) == (5 if n_episodes == 1 else n_episodes)
