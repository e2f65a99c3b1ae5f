"""Groups for a column of many categories, such as branches or products.

A category's effect on a quantity y is the best linear predictor of a one-way random-effects model,
Σy / (n + σ²/τ²), where τ² is the variance between categories. It counts only if τ² is clearly above 0, so a column
that tells nothing becomes one single group. Categories with like effects are then joined by k-means.
"""

import warnings

import numpy as np

from rled.arrays import Floats, Ints, count_distinct
from rled.data.records import Demonstrations, Transitions
from rled.data.schema import MAX_INDICATORS

_STANDARD_ERRORS = 3.0
_GROUPS_AN_EFFECT = 4


def group_categories(
    position: int, count: int, demonstrations: Demonstrations, log: Transitions, n_actions: int
) -> Ints:
    """The group of each of a column's `count` categories, and then of an unseen one.

    The quantities are the reward, what each action adds to it, the end of the episode, and the expert's choices.
    """
    codes, episodes = log.states[:, position].astype(int), log.unit_numbers()
    if count_distinct(episodes * (count + 1) + codes + 1) <= count + 1:  # its categories are the units themselves
        episodes = log.groups()
    rewards = log.rewards / (np.abs(log.rewards).max(initial=0) or 1)
    level = _effects(codes, episodes, rewards, count)
    effects = [level, _effects(codes, episodes, log.terminated * 1.0, count)]
    surprises = rewards - level[codes] * (rewards.std() if log else 0)
    of_expert = demonstrations.states[:, position].astype(int), demonstrations.unit_numbers()
    for action in range(n_actions):
        rows = log.actions == action
        effects.append(_effects(codes[rows], episodes[rows], surprises[rows], count))
        effects.append(_effects(*of_expert, (demonstrations.actions == action) * 1.0, count))
    effects = [effect for effect in effects if effect.any()]
    if not effects:
        return np.zeros(count + 1, dtype=np.int64)

    from sklearn.cluster import KMeans  # slow to import

    points = np.column_stack([effect / effect.std() for effect in effects])
    sizes = np.bincount(np.append(codes, of_expert[0]) % (count + 1), minlength=count + 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # there may be fewer distinct points than groups
        model = KMeans(min(_GROUPS_AN_EFFECT * len(effects), MAX_INDICATORS), random_state=0)
        return np.unique(model.fit_predict(points, sample_weight=sizes + 1), return_inverse=True)[1]


def _effects(codes: Ints, episodes: Ints, values: Floats, count: int) -> Floats:
    """Each category's effect (count + 1,) in standard deviations, from the means of its episodes."""
    known = codes >= 0
    if not (known.any() and np.ptp(values)):
        return np.zeros(count + 1)
    units, unit_of_row = np.unique(episodes[known] * count + codes[known], return_inverse=True)
    means = np.bincount(unit_of_row, values[known] / values.std()) / np.bincount(unit_of_row)
    means -= means.mean()
    sizes, sums, squares = (np.bincount(units % count, means**power, count + 1) for power in range(3))
    # Products of different episodes of one category have the mean τ², whatever the tails of y are.
    products = (sums**2 - squares) / sizes.clip(1)
    if products.sum() <= _STANDARD_ERRORS * np.linalg.norm(products) + 1e-9:
        return np.zeros(count + 1)
    between = products.sum() / (sizes - 1).clip(0).sum()
    return sums / (sizes + max(means.var() / between - 1, 1e-9))
