"""What a log's episodes show of the groups that they may fall into."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc

from rled.arrays import Floats, Ints, centred_by, row_blocks, total_by
from rled.data.records import Decisions, Transitions
from rled.data.sampling import sample_rows
from rled.data.schema import Column, Schema
from rled.features.actions import space_of
from rled.features.covariates import canonical_order
from rled.features.likeness import FEWEST_GROUPS, likeness_p_values
from rled.features.ramps import Ramps
from rled.features.ridge import ridge
from rled.parallel import both

_ACTION_TERMS = 3
_TREND_TERMS = 3
_MOST_ROWS, _MOST_RAMPS = 20_000, 600


@dataclass(frozen=True, eq=False)
class GroupEvidence:
    """Each episode's action first `taken`, some terms (E, K) of those `actions`, its `returns`, and residuals."""

    taken: Ints
    actions: Floats
    returns: Floats
    action_residuals: Floats
    return_residuals: Floats

    @classmethod
    def of(
        cls, schema: Schema, log: Transitions, gamma: float, columns: Sequence[tuple[Column, Floats]]
    ) -> "GroupEvidence":
        """The model is a ridge on ramps, which is too stiff to learn any one group's level."""
        starts, episodes = log.starts(), log.groups()
        actions = space_of(schema).leading_terms(log.actions[starts], _ACTION_TERMS)[log.actions[starts]]
        rewards = (
            log.rewards
            if log.recorded is None
            else np.where(log.recorded, log.rewards, log.rewards[log.recorded].mean())
        )
        returns = total_by(episodes, gamma ** log.times_from_start() * rewards)
        smooth = [(column, values) for column, values in columns if len(column.categories or ()) < FEWEST_GROUPS]
        states = np.column_stack([np.zeros(len(starts)), *(_filled(values) for _, values in smooth)])
        rows = sample_rows(len(starts), _MOST_ROWS)
        order = canonical_order(Decisions(states=states[rows], actions=log.actions[starts[rows]]))
        ordered = [[Column(""), *(column for column, _ in smooth)][i] for i in order]
        ramps = Ramps.of(Schema(tuple(ordered), ()), states[rows][:, order])

        def residuals(targets: Floats, *controls: Floats) -> Floats:
            def features(block: Ints | slice) -> Floats:
                return np.hstack([ramps(states[block][:, order])[:, :_MOST_RAMPS], *(each[block] for each in controls)])

            slopes = ridge(features(rows), targets[rows])
            left = targets - np.vstack([features(block) @ slopes for block in row_blocks(len(states))])
            left -= left.mean(axis=0)
            return np.where(np.abs(left) > 1e-9 * np.abs(targets).max(axis=0, initial=0), left, 0)

        of_actions, of_returns = both(partial(residuals, actions), partial(residuals, returns[:, None], actions))
        return cls(log.actions[starts], actions, returns, of_actions, of_returns[:, 0])

    def p_values(self, ranks: Ints, units: Ints, is_number: bool) -> tuple[Floats, Floats]:
        """The p-values of the tests that involve the actions' levels, and of the others.

        Groups may be alike in their actions; in actions that foretell the others' returns; in returns; or in effects.
        """
        z, r = self.action_residuals, self.return_residuals[:, None]
        first = np.hstack([z, z, r, z * r])
        second = np.hstack([z, np.broadcast_to(r, z.shape), r, z * r])
        p_values = likeness_p_values(ranks, units, first, second, is_number)
        return p_values[: 2 * z.shape[1]], p_values[2 * z.shape[1] :]

    def confounding_p_value(self, ranks: Ints, units: Ints, within: Ints | None = None) -> float:
        """That actions foretell the returns of others in their group, however smoothly that varies along the groups.

        It may be judged `within` some coarser groups (E,). A catalogue's slots have no terms, so there alike returns
        are evidence enough.
        """
        r = self.return_residuals[:, None]
        z = self.action_residuals if self.action_residuals.size else r
        if within is not None:
            z, r = (np.column_stack([centred_by(within, each) for each in values.T]) for values in (z, r))
        p_values = likeness_p_values(ranks, units, z, np.broadcast_to(r, z.shape), False)
        return float(p_values.min() * len(p_values))

    def exceptions_p_value(self, numbers: Ints) -> float:
        """That actions do the same within the groups as between them (Hausman, 1978)."""
        returns = centred_by(numbers, self.return_residuals)
        scores = [total_by(numbers, centred_by(numbers, term).round(12) * returns) for term in self.actions.T]
        return float(chdtrc(1, max((each.sum() ** 2 / (each @ each or 1) for each in scores), default=0)))

    def variation_within(self, numbers: Ints) -> float:
        """The actions' variance within the groups, as a share of that among all."""
        within = sum((centred_by(numbers, term) ** 2).sum() for term in self.actions.T)
        total = self.actions.var(axis=0).sum()
        return float(within / max(len(numbers) - numbers.max() - 1, 1) / total) if total else 1.0

    def n_switches(self, ranks: Ints) -> int:
        """How often the groups' mean action crosses the overall one, along their order."""
        rows = ranks >= 0
        terms = self.actions[:, :1] - self.actions[:, :1].mean(axis=0)
        return int(sum(np.count_nonzero(np.diff(total_by(ranks[rows], term[rows]) > 0)) for term in terms.T))

    def trend_p_value(self, ranks: Ints) -> float:
        """The least p-value of a slow wave in the groups' mean actions or returns, along their order."""
        rows = ranks >= 0
        sizes = np.bincount(ranks[rows])
        waves = np.cos(np.outer(np.arange(len(sizes)) + 0.5, np.arange(1, _TREND_TERMS + 1)) * np.pi / len(sizes))
        means = np.array([total_by(ranks[rows], each[rows]) / sizes for each in (*self.actions.T, self.returns)])
        means -= means.mean(axis=1, keepdims=True)
        statistics = 2 * ((means @ waves) ** 2).sum(axis=1) / (means**2).sum(axis=1).clip(1e-300)
        return float(chdtrc(_TREND_TERMS, statistics.max()))


def _filled(values: Floats) -> Floats:
    is_missing = np.isnan(values)
    return np.where(is_missing, 0 if is_missing.all() else np.median(values[~is_missing]), values)
