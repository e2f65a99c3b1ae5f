"""Tests of what else has to be adjusted for over several decisions: an episode's history, and what groups share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.context import Context, side_by_side
from rled.data.folds import renumbered
from rled.features.actions import in_outline, space_of
from rled.features.history import decision_summaries, earlier_actions, outcome_summaries
from rled.features.likeness import groups_in, likeness_p_values
from rled.features.screening import foretelling
from rled.features.shares import Shares
from rled.nuisance.nuisances import Nuisances
from rled.study.episodes import Episodes
from rled.study.groups import Grouping
from rled.study.tabular_q import TabularQ
from rled.study.values import ValueModel

_MOST_ACTIONS = 8
_MOST_LAGGED_COLUMNS = 5
_MOST_SUMMARIES = 6
_MOST_LAGS = 14
_MOST_LAGGED_ACTIONS = 3
_MOST_GROUPINGS = 2
_FALSE_ALARMS = 0.002
_BINS = 12
_MOST_TESTED_COLUMNS = 20


class Screen:
    """Tests on a sample of the rows, with the outcome's `residuals` (N,). Counts need no other model."""

    def __init__(self, episodes: Episodes, nuisances: Nuisances, residuals: Floats, model: ValueModel) -> None:
        self._members = space_of(episodes.schema).outline.members
        schema, log = in_outline(episodes.schema, episodes.log)
        episodes = replace(episodes, schema=schema, log=log)
        self._episodes, self._nuisances, self._residuals = episodes, nuisances, residuals
        self._counts = model if isinstance(model, TabularQ) else None
        self._rows = nuisances.sample
        self._units = episodes.log.unit_numbers()[self._rows]
        counts = np.bincount(episodes.log.actions)
        self._actions: Ints = np.argsort(-counts, kind="stable")[: min(_MOST_ACTIONS, np.count_nonzero(counts))]
        self._one_hot = 1.0 * (episodes.log.actions[self._rows, None] == self._actions)

    def history(self) -> tuple[Context | None, dict[str, float], dict[str, float]]:
        """The summaries to adjust for, and those of them that foretell the outcome and the action.

        Earlier outcomes alone only show that some episodes do better than others, which biases nothing. They count
        once the history also moves the actions, or earlier decisions foretell the outcome.
        """
        schema, log = self._episodes.schema, self._episodes.log
        if not log.continues().any():
            return None, {}, {}
        columns = self._counts.columns if self._counts else self._nuisances.relevant_columns
        lagged = [i for i in columns if schema.columns[i].categories is None and i != schema.step_column]
        decisions = decision_summaries(schema, log, self._actions, lagged[:_MOST_LAGGED_COLUMNS])
        outcomes, rows = outcome_summaries(log, self._residuals), self._rows
        summaries = side_by_side(decisions[rows], outcomes[rows])
        assert summaries is not None
        of_action = self._action_predictors(summaries.values, _MOST_SUMMARIES)
        # Both kinds compete, or a running total would stand in for one action that pays late.
        actions = self._actions[:-1][:_MOST_LAGGED_ACTIONS]
        n_steps = min(int(self._episodes.times.max()), _MOST_LAGS)
        lags = earlier_actions(schema, log, actions, n_steps) if len(actions) else None
        candidates, n_summaries = side_by_side(summaries, lags and lags[rows]), len(summaries.columns)
        assert candidates is not None
        values, of_outcome = candidates.values, {}
        of_decisions = np.r_[: len(decisions.columns), n_summaries : len(candidates.columns)]
        if of_action or self._outcome_predictors(values[:, of_decisions], 1):
            of_outcome = self._outcome_predictors(values, _MOST_SUMMARIES)
        # An action that pays k steps later has to stay in the state in between.
        longest_lag = max((1 + (i - n_summaries) // len(actions) for i in of_outcome if i >= n_summaries), default=0)
        # Only the chosen ones are joined for all the rows, since the candidates take many times the log's memory.
        singles = [each.only([i]) for each, i in _located([decisions, outcomes], of_outcome | of_action)]
        return (
            side_by_side(*singles, lags and lags.only(range(len(actions) * longest_lag))),
            {candidates.names[i]: share for i, share in of_outcome.items()},
            {candidates.names[i]: share for i, share in of_action.items()},
        )

    def shares(self, confounding: Sequence[Grouping]) -> Iterator[Shares]:
        """Of the first actions in groups of episodes, since later ones follow outcomes; and of all the actions by
        numbers that change within episodes, such as days, if one row's action foretells another's outcome there."""
        episodes, rows, actions = self._episodes, self._rows, self._actions[:-1]
        schema, log = episodes.schema, episodes.log
        if log.has_probability.all() or not len(actions):
            return
        for each in confounding:
            yield Shares.of(
                schema, log, actions, each.column or "unit", each.numbers, episodes.starts[episodes.numbers]
            )
        is_moving = (log.states != log.next_states)[~log.terminated].any(axis=0)
        numbers = [i for i, column in enumerate(schema.columns) if column.categories is None and is_moving[i]]
        surprises = self._surprises()[:, :-1]
        residuals = np.broadcast_to(self._residuals[rows, None], surprises.shape)
        p_values = {
            i: likeness_p_values(groups, self._units, surprises, residuals, is_number=False).min()
            for i in numbers
            if (groups := groups_in(log.states[rows, i])) is not None
        }
        for i in sorted(p_values, key=p_values.__getitem__)[:_MOST_GROUPINGS]:
            if p_values[i] * len(p_values) < _FALSE_ALARMS:
                yield Shares.of(
                    schema, log, actions, schema.names[i], renumbered(log.states[:, i]), np.arange(len(log))
                )

    def any_column_matters(self, columns: list[int]) -> bool:
        """Whether one of them foretells the outcome, as a line or as a step at one of its quantiles."""
        if len(columns) > _MOST_TESTED_COLUMNS:
            relevant = [i for i in self._nuisances.relevant_columns if i in columns]
            columns = list(dict.fromkeys(relevant + columns))[:_MOST_TESTED_COLUMNS]
        candidates = []
        for i in columns:
            values = self._episodes.log.states[self._rows, i]
            bins = np.searchsorted(np.quantile(values, np.linspace(0, 1, _BINS + 1)[1:-1]), values)
            candidates += [bins, *(bins == number for number in np.unique(bins))]
        return bool(self._outcome_predictors(np.array(candidates, dtype=float).T, 1))

    def _outcome_predictors(self, candidates: Floats, most: int) -> dict[int, float]:
        """Under any one action, so that what only changes an action's effect is found too."""
        residuals = self._one_hot * self._residuals[self._rows, None]
        controls = np.hstack([self._one_hot, self._controls()])
        return foretelling(candidates, residuals, controls, self._units, most)

    def _action_predictors(self, candidates: Floats, most: int) -> dict[int, float]:
        return foretelling(candidates, self._surprises(), self._controls(), self._units, most)

    def _surprises(self) -> Floats:
        """1[A = a] − b(a|s), for each of the commonest actions."""
        propensities = self._counts.propensities if self._counts else self._nuisances.behaviour.propensity.held_out
        propensities = propensities[self._rows]
        propensities = propensities @ self._members
        return self._one_hot - propensities[:, self._actions]

    def _controls(self) -> Floats:
        states = self._episodes.log.states[self._rows]
        return np.empty((len(states), 0)) if self._counts else self._nuisances.basis.linear(states)


def _located(contexts: Sequence[Context], positions: Iterable[int]) -> list[tuple[Context, int]]:
    """The context and the place in it of those `positions` that lie among all their columns."""
    places = [(each, i) for each in contexts for i in range(len(each.columns))]
    return [places[i] for i in positions if i < len(places)]
