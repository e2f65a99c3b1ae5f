"""What to adjust for beyond a log's columns, and which model of the values that calls for.

Summaries of an episode's history are added where they foretell the outcome or the action, and the shares of the
actions in a unit, a day or another group where groups differ in them. Counts serve as the model where states recur and
nothing else foretells the outcome.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.context import Context, side_by_side
from rled.data.recurrence import columns_of_few_values, recur_and_move
from rled.features.actions import in_outline, space_of
from rled.features.covariates import widened
from rled.features.groups import Shares, groups_in, shared_cause_score
from rled.features.history import decision_summaries, earlier_actions, outcome_summaries
from rled.features.screening import foretelling
from rled.nuisance.nuisances import Nuisances
from rled.ope.fitted_q import ValueModel
from rled.ope.linear_q import LinearQ
from rled.ope.logged import Logged
from rled.ope.tabular_q import TabularQ

_MOST_ACTIONS = 8
_MOST_LAGGED_COLUMNS = 5
_MOST_SUMMARIES = 6
_MOST_LAGS = 14
_MOST_LAGGED_ACTIONS = 3
_MOST_GROUPINGS = 2
_CLEAR_SCORE = 3.3  # standard errors, which chance passes in one column of 1,000
_BINS = 12
_MOST_TESTED_COLUMNS = 20
_EPISODES_A_UNIT = 2
_NEARLY_ALL = 0.9


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The log with the added columns, and its models. With one decision there is no `model` of later values.

    `tell_outcome` and `tell_action` name the summaries of the history that foretell each, with the share of its
    residual variance that they explain.
    """

    logged: Logged
    nuisances: Nuisances
    model: ValueModel | None
    tell_outcome: dict[str, float] = field(default_factory=dict)
    tell_action: dict[str, float] = field(default_factory=dict)


def adjust(logged: Logged, nuisances: Nuisances) -> Adjustment:
    model, history, tell_outcome, tell_action = None, None, dict[str, float](), dict[str, float]()
    if logged.is_one_decision:
        expected = nuisances.mean_rewards[np.arange(len(logged.log)), logged.log.actions]
        screen = _Screen(logged, nuisances, logged.log.rewards - expected, None)
    else:
        model, residuals = _plain_model(logged, nuisances)
        screen = _Screen(logged, nuisances, residuals, model)
        history, tell_outcome, tell_action = screen.history()
    shares = list(screen.shares())
    added = side_by_side(history, *(each.context for each in shares))
    if added is None:
        return Adjustment(logged, nuisances, model)
    wider_log, wider = _with_columns(logged, nuisances, added, move_actions=bool(tell_action or shares))
    if shares:
        wider = replace(wider, group_sizes=np.min([each.sizes for each in shares], axis=0))
    if isinstance(model, TabularQ) and not (tell_outcome or shares):  # what moves only the action biases no counts
        return Adjustment(logged, wider, model, tell_outcome, tell_action)
    return Adjustment(wider_log, wider, model and LinearQ(wider_log, wider), tell_outcome, tell_action)


def _plain_model(logged: Logged, nuisances: Nuisances) -> tuple[ValueModel, Floats]:
    """The model of the log's own columns, and what it leaves unexplained of each row's outcome under the behaviour."""
    everything = np.ones(len(logged.log), dtype=bool)
    model: ValueModel
    if columns := _recurring_columns(logged):
        model = TabularQ(logged, nuisances, columns)
        residuals = model.innovations(model.fit([(None, everything)])[0].on_all.residuals)
        others = [i for i in range(len(logged.schema.columns)) if i not in columns]
        if not (others and _Screen(logged, nuisances, residuals, model).any_column_matters(others)):
            return model, residuals
    model = LinearQ(logged, nuisances)
    residuals = model.fit([(None, everything)])[0].held_out.residuals
    return model, residuals - model.advantages(residuals)[np.arange(len(residuals)), logged.log.actions]


def _recurring_columns(logged: Logged) -> list[int]:
    """The state's columns if states recur; else those of few values, if these recur and some move. Otherwise none."""
    schema, log = logged.schema, logged.log
    if schema.levers:  # counts share nothing between actions
        return []
    if schema.finite:
        return [i for i, name in enumerate(schema.names) if name not in logged.context]
    few = {*columns_of_few_values(log.states), schema.step_column}
    columns = [i for i, name in enumerate(schema.names) if i in few and name not in logged.context]
    return columns if recur_and_move(schema, log, columns) else []


def _with_columns(logged: Logged, nuisances: Nuisances, added: Context, move_actions: bool) -> tuple[Logged, Nuisances]:
    schema, log = widened(logged.schema, logged.log, added)
    wider = replace(nuisances, schema=schema, log=log, earlier=nuisances, move_actions=move_actions)
    return replace(logged, schema=schema, log=log), wider


class _Screen:
    """Tests on a sample of the rows, with the outcome's `residuals` (N,). Counts need no other model."""

    def __init__(self, logged: Logged, nuisances: Nuisances, residuals: Floats, model: ValueModel | None) -> None:
        self._members = space_of(logged.schema).outline.members
        schema, log = in_outline(logged.schema, logged.log)
        logged = replace(logged, schema=schema, log=log)
        self._logged, self._nuisances, self._residuals = logged, nuisances, residuals
        self._counts = model if isinstance(model, TabularQ) else None
        self._rows = nuisances.sample
        counts = np.bincount(logged.log.actions)
        self._actions: Ints = np.argsort(-counts, kind="stable")[: min(_MOST_ACTIONS, np.count_nonzero(counts))]
        self._one_hot = 1.0 * (logged.log.actions[self._rows, None] == self._actions)

    def history(self) -> tuple[Context | None, dict[str, float], dict[str, float]]:
        """The summaries to adjust for, and those of them that foretell the outcome and the action.

        Earlier outcomes alone only show that some episodes do better than others, which biases nothing. They count
        once the history also moves the actions, or earlier decisions foretell the outcome.
        """
        schema, log = self._logged.schema, self._logged.log
        if not log.continues().any():
            return None, {}, {}
        columns = self._counts.columns if self._counts else self._nuisances.relevant_columns
        lagged = [i for i in columns if schema.columns[i].categories is None and i != schema.step_column]
        decisions = decision_summaries(schema, log, self._actions, lagged[:_MOST_LAGGED_COLUMNS])
        summaries = side_by_side(decisions, outcome_summaries(log, self._residuals))
        assert summaries is not None
        candidates = summaries.values[self._rows]
        of_action = {} if log.has_probability.all() else self._tell_action(candidates, _MOST_SUMMARIES)
        of_outcome = {}
        if of_action or self._tell_outcome(decisions.values[self._rows], 1):
            of_outcome = self._tell_outcome(candidates, _MOST_SUMMARIES)
        chosen = summaries.only(list(of_outcome | of_action))
        lags, of_lags = self._delayed_actions(chosen)
        return (
            side_by_side(chosen, lags),
            {summaries.names[i]: share for i, share in of_outcome.items()} | of_lags,
            {summaries.names[i]: share for i, share in of_action.items()},
        )

    def _delayed_actions(self, known: Context) -> tuple[Context | None, dict[str, float]]:
        """The actions up to the earliest that foretells the outcome beyond the `known` summaries, and those that do.

        An action that pays k steps later has to stay in the state in between.
        """
        actions = self._actions[:-1][:_MOST_LAGGED_ACTIONS]
        if not len(actions):
            return None, {}
        n_steps = min(int(self._logged.times.max()), _MOST_LAGS)
        lags = earlier_actions(self._logged.schema, self._logged.log, actions, n_steps)
        found = self._tell_outcome(lags.values[self._rows], _MOST_SUMMARIES, known.values[self._rows])
        n_kept = len(actions) * (max(found, default=-1) // len(actions) + 1)
        return lags.only(range(n_kept)), {lags.names[i]: share for i, share in found.items()}

    def shares(self) -> Iterator[Shares]:
        """Those of the groups that have to be compared within."""
        if not self._logged.log.has_probability.all() and len(self._actions) > 1:
            yield from self._unit_shares()
            yield from self._column_shares()

    def _unit_shares(self) -> Iterator[Shares]:
        """Of the episodes' first actions, if units differ in them and still try several.

        Where many units keep to one action, comparing within units gives those up. That is done only if the shares
        foretell the outcome. They cannot in a trial that gives each unit one action.
        """
        logged = self._logged
        if len(logged.starts) < _EPISODES_A_UNIT * (logged.units.max() + 1):
            return
        firsts = logged.starts[logged.episodes]
        shares = Shares.of(logged.schema, logged.log, self._actions[:-1], "unit", logged.units, firsts)
        if self._tell_action(shares.of_others[self._rows], 1):
            values = shares.context.values
            is_mixed = ((values > 0) & (values < 1)).any(axis=1)
            if is_mixed.mean() >= _NEARLY_ALL or self._tell_outcome(values[self._rows], 1):
                yield shares

    def _column_shares(self) -> Iterator[Shares]:
        """By numbers that recur, such as days or postcodes, if their rows share a cause of action and outcome."""
        schema, log, rows = self._logged.schema, self._logged.log, self._rows
        columns = [i for i, column in enumerate(schema.columns) if column.categories is None]
        groupings = {i: groups for i in columns if (groups := groups_in(log.states[:, i])) is not None}
        evidence = self._logged.units[rows], self._surprises()[:, :-1], self._residuals[rows]
        scores = {i: shared_cause_score(groups[rows], *evidence) for i, groups in groupings.items()}
        for i in sorted(scores, key=lambda i: -scores[i])[:_MOST_GROUPINGS]:
            if scores[i] > _CLEAR_SCORE:
                yield Shares.of(schema, log, self._actions[:-1], schema.names[i], groupings[i], np.arange(len(log)))

    def any_column_matters(self, columns: list[int]) -> bool:
        """Whether one of them foretells the outcome, as a line or as a step at one of its quantiles."""
        if len(columns) > _MOST_TESTED_COLUMNS:
            relevant = [i for i in self._nuisances.relevant_columns if i in columns]
            columns = list(dict.fromkeys(relevant + columns))[:_MOST_TESTED_COLUMNS]
        candidates = []
        for i in columns:
            values = self._logged.log.states[self._rows, i]
            bins = np.searchsorted(np.quantile(values, np.linspace(0, 1, _BINS + 1)[1:-1]), values)
            candidates += [bins, *(bins == number for number in np.unique(bins))]
        return bool(self._tell_outcome(np.array(candidates, dtype=float).T, 1))

    def _tell_outcome(self, candidates: Floats, most: int, *known: Floats) -> dict[int, float]:
        """Under any one action, so that what only changes an action's effect is found too."""
        residuals = self._one_hot * self._residuals[self._rows, None]
        controls = np.hstack([self._one_hot, self._controls(), *known])
        return foretelling(candidates, residuals, controls, self._logged.units[self._rows], most)

    def _tell_action(self, candidates: Floats, most: int) -> dict[int, float]:
        return foretelling(candidates, self._surprises(), self._controls(), self._logged.units[self._rows], most)

    def _surprises(self) -> Floats:
        """1[A = a] − b(a|s), for each of the commonest actions."""
        propensities = self._counts.propensities if self._counts else self._nuisances.propensity.held_out
        propensities = propensities[self._rows]
        propensities = propensities @ self._members
        return self._one_hot - propensities[:, self._actions]

    def _controls(self) -> Floats:
        states = self._logged.log.states[self._rows]
        return np.empty((len(states), 0)) if self._counts else self._nuisances.basis.linear(states)
