"""A test of whether rewards belong to the row before their own."""

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.least_squares import least_squares

_MOST_COLUMNS = 8
_MOST_ACTIONS = 6
_NOTABLE_SHARE = 0.02
_CLEAR_SCORE, _FAINT_SCORE = 8.0, 3.0  # standard errors


def follows_last_action(
    rewards: Floats, states: Floats, actions: Ints, last_states: Floats, last_actions: Ints
) -> bool:
    """Whether the last action clearly explains the `rewards` (N,), and the row's own state and action add nothing."""
    now, earlier = _quartiles(states), _quartiles(last_states)
    blocks = {
        "own": np.hstack([now, _effects(actions, now)]),
        "earlier": earlier,
        "last": _effects(last_actions, earlier),
    }
    if len(rewards) < 2 * sum(block.shape[1] for block in blocks.values()):
        return False
    gains, scores = _gains(blocks, rewards)
    return gains["last"] > _NOTABLE_SHARE and scores["last"] > _CLEAR_SCORE and scores["own"] < _FAINT_SCORE


def _quartiles(states: Floats) -> Floats:
    """For the first columns, whether each is above each of its quartiles, and the column itself in its spreads."""
    values = np.nan_to_num(states[:, :_MOST_COLUMNS])
    above = [values > quartile for quartile in np.quantile(values, [0.25, 0.5, 0.75], axis=0)]
    return np.hstack([(values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300), *above])


def _effects(actions: Ints, features: Floats) -> Floats:
    """The commonest actions' indicators, alone and times the `features`."""
    taken = actions[:, None] == np.argsort(-np.bincount(actions + 1), kind="stable")[1:_MOST_ACTIONS] - 1
    features = np.column_stack([np.ones(len(actions)), features])
    return (taken[:, :, None] * features[:, None]).reshape(len(actions), -1)


def _gains(blocks: dict[str, Floats], targets: Floats) -> tuple[dict[str, float], dict[str, float]]:
    """The share of the variance that each block adds to the others in least squares, and that in standard errors."""
    features = np.hstack(list(blocks.values()))
    features, targets = features - features.mean(axis=0), (targets - targets.mean()) / targets.std()
    owners = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
    gram, moments = features.T @ features, features.T @ targets

    def explained(kept: Bools) -> tuple[float, int]:
        coefficients, rank = least_squares(gram[np.ix_(kept, kept)], moments[kept])
        return float(coefficients @ moments[kept]), rank

    whole, rank = explained(owners != "")
    noise = max(len(targets) - whole, 1e-6) / max(len(targets) - rank, 1)
    gains, scores = {}, {}
    for name in blocks:
        without, lower_rank = explained(owners != name)
        gains[name] = (whole - without) / len(targets)
        scores[name] = ((whole - without) / noise - (rank - lower_rank)) / np.sqrt(2 * max(rank - lower_rank, 1))
    return gains, scores
