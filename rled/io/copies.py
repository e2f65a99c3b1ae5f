"""Whether a column repeats the action or the reward."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from rled.arrays import Floats, Ints, centred_by, least_squares, total_by
from rled.data.records import Transitions
from rled.data.schema import MAX_INDICATORS, Schema

FEWEST_ROWS = 10
NEARLY_ALL = 0.96
LEAST_KAPPA = 0.8  # agreement beyond chance, since a constant also matches a rare reward in nearly every row
_ASSOCIATION = 3.5  # standard errors, for a column that is suspect already
_NEAR_COPY, _EXACT_COPY = 0.97, 0.9999  # R²
_MOST_COLUMNS = 40
_FEWEST_GRADES = 4


class Copies:
    def __init__(self, schema: Schema, log: Transitions) -> None:
        self._schema, self._log = schema, log
        self._follows = np.flatnonzero(log.continues()) + 1

    def evidence(self, position: int) -> Iterator[str]:
        values = self._log.states[:, position]
        is_number = self._schema.columns[position].categories is None
        if self._repeats_action(values):
            yield "follows from the action in nearly every row"
        if (is_number and self._repeats_reward(position)) or self._grades_reward(position):
            yield "gives the reward almost exactly"
        if is_number and self._stands_for_episodes(values) and self._of_episodes._repeats_reward(position):
            yield "gives the episode's outcome almost exactly"
        if not len(self._follows) and self._is_needed_for_reward(values) and self._depends_on_action(position):
            yield "differs between the actions, and the reward never moves without it"

    def _repeats_action(self, values: Floats) -> bool:
        """As a label for each action, or an amount that is blank or 0 under some. Logged probabilities know better."""
        log = self._log
        is_free = ~log.has_probability & (True if log.allowed is None else log.allowed.all(axis=1))
        if is_free.sum() < 2 * FEWEST_ROWS:
            return False
        levels, codes = np.unique(values, return_inverse=True)
        if len(levels) > MAX_INDICATORS + self._schema.n_actions:
            codes = 1 * (np.nan_to_num(values) != 0)
        own = _agreement(codes[is_free], log.actions[is_free])
        # The last action is known before, and those who decide may seldom change theirs.
        return own > (_agreement(codes[self._follows], log.actions[self._follows - 1]) if len(self._follows) else 0)

    def _repeats_reward(self, position: int) -> bool:
        """A column from before the decision may foretell it well too, but no action can move that."""
        log, values = self._log, self._log.states[:, position]
        if len(log) < 2 * FEWEST_ROWS:
            return False
        if len(self._follows) and _r2(values[self._follows, None], self._earlier(values)) > 0.5:
            return False  # it carries over from the row before, as a state does
        known = ~np.isnan(values)
        if not len(self._follows) and _r2(values[known, None], log.rewards[known, None]) > _EXACT_COPY:
            return True
        is_near = (
            position in self._terms or _rank_r2(values[known], log.rewards[known], log.actions[known]) > _NEAR_COPY
        )
        return is_near and self._depends_on_action(position)

    def _grades_reward(self, position: int) -> bool:
        """Whether its several values cut the rewards into bands, and the actions move it."""
        log = self._log
        levels, codes = np.unique(log.states[:, position], return_inverse=True)
        if len(self._follows) or not _FEWEST_GRADES <= len(levels) <= MAX_INDICATORS or not np.ptp(log.rewards):
            return False
        grades = np.argsort(np.argsort(total_by(codes, log.rewards) / np.bincount(codes)))[codes]
        is_banded = (np.sort(grades) == grades[np.argsort(log.rewards, kind="stable")]).mean() >= NEARLY_ALL
        return bool(is_banded) and self._depends_on_action(position, 1.0 * grades)

    def _stands_for_episodes(self, values: Floats) -> bool:
        """Whether the column has one value an episode: on all of its rows, or on the last alone."""
        if not len(self._follows):
            return False
        earlier = values[self._follows - 1]
        return np.array_equal(earlier, values[self._follows], equal_nan=True) or len(np.unique(earlier)) == 1

    @cached_property
    def _of_episodes(self) -> "Copies":
        """Each episode as its last row, with the sum of its rewards."""
        log = self._log
        lasts = np.append(log.starts()[1:], len(log)) - 1
        rows = replace(log.take(lasts), rewards=np.add.reduceat(log.rewards, log.starts()))
        return Copies(self._schema, rows)

    def _earlier(self, values: Floats) -> Floats:
        before = self._follows - 1
        return np.column_stack([values[before], self._log.actions[before, None] == np.arange(self._schema.n_actions)])

    @cached_property
    def _numbers(self) -> list[int]:
        return [i for i, column in enumerate(self._schema.columns) if column.categories is None][:_MOST_COLUMNS]

    @cached_property
    def _terms(self) -> list[int]:
        """The columns of which the reward is the sum or the difference, as of revenue and cost."""
        log = self._log
        features = np.column_stack([centred_by(log.actions, np.nan_to_num(log.states[:, i])) for i in self._numbers])
        targets = centred_by(log.actions, log.rewards)
        if len(log) < 4 * features.shape[1] or _r2(targets[:, None], features) < _EXACT_COPY:
            return []
        weights = least_squares(features, targets)[0]
        return [i for i, weight in zip(self._numbers, weights, strict=True) if abs(abs(weight) - 1) < 0.01]

    def _is_needed_for_reward(self, values: Floats) -> bool:
        """Whether the reward is 0 wherever the column has its commonest value, as sales are without a visit."""
        levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        is_usual, pays = codes == counts.argmax(), self._log.rewards != 0
        return bool(len(levels) > 1 and is_usual.mean() * pays.sum() >= FEWEST_ROWS and not (is_usual & pays).any())

    def _depends_on_action(self, position: int, values: Floats | None = None) -> bool:
        """Whether its ranks differ between the actions, in all rows or along another column."""
        log = self._log
        own = _ranks(np.nan_to_num(log.states[:, position] if values is None else values))
        others = [
            _ranks(np.nan_to_num(values)) for i, values in enumerate(log.states.T[:_MOST_COLUMNS]) if i != position
        ]
        slopes = np.column_stack([np.ones(len(log)), *others])
        residuals = own - slopes @ least_squares(slopes, own)[0]
        for action in np.unique(log.actions):
            is_taken = 1.0 * (log.actions == action)
            scores = (residuals * (is_taken - slopes @ least_squares(slopes, is_taken)[0]))[:, None] * slopes
            if (np.abs(scores.sum(axis=0)) > _ASSOCIATION * np.linalg.norm(scores, axis=0) + 1e-9).any():
                return True
        return False


def _agreement(codes: Ints, actions: Ints) -> float:
    """Cohen's κ between the `codes` and each action's commonest, or 0 unless they agree in nearly every row."""
    counts = np.zeros((actions.max() + 1, codes.max() + 1))
    np.add.at(counts, (actions, codes), 1)
    agreement, by_chance = counts.max(axis=1).sum() / len(codes), counts.sum(axis=0).max() / len(codes)
    if agreement < NEARLY_ALL or (1 - by_chance) * len(codes) < FEWEST_ROWS:
        return 0.0
    kappa = float((agreement - by_chance) / (1 - by_chance))
    return kappa if kappa >= LEAST_KAPPA else 0.0


def _ranks(values: Floats) -> Floats:
    """From -1/2 to 1/2. Equal values share theirs."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[codes] / max(len(values), 1) - 0.5


def _r2(targets: Floats, features: Floats) -> float:
    """Of least squares, for one column of `targets` (N, 1)."""
    targets, features = (
        np.nan_to_num(each) - np.nan_to_num(each).sum(axis=0) / max(len(each), 1) for each in (targets, features)
    )
    fitted = features @ least_squares(features, targets)[0]
    return float((fitted**2).sum() / ((targets**2).sum() or 1))


def _rank_r2(values: Floats, rewards: Floats, actions: Ints) -> float:
    """Spearman's ρ² within the actions, pooled. A column that says which action is best has ρ of either sign."""
    if len(values) < 2 * FEWEST_ROWS:
        return 0.0
    ranks = np.zeros((2, len(values)))
    for action in np.unique(actions):
        rows = actions == action
        ranks[:, rows] = _ranks(values[rows]), _ranks(rewards[rows])
    return float((ranks[0] @ ranks[1]) ** 2 / ((ranks**2).sum(axis=1).prod() or 1))
