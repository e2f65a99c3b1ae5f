"""What to adjust for beyond a log's columns, and which model of the values that calls for.

Summaries of an episode's history are added where they foretell the outcome or the action, and the shares of the
actions in a unit, a day or another group where groups differ in them. Counts serve as the model where states recur and
nothing else foretells the outcome.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.context import Context, side_by_side
from rled.data.recurrence import columns_of_few_values, recur_and_move
from rled.features.actions import in_outline, space_of
from rled.features.covariates import widened
from rled.features.groups import Shares, groups_in, shared_cause_score
from rled.features.history import decision_summaries, earlier_actions, outcome_summaries
from rled.features.screening import foretelling
from rled.nuisance.nuisances import Nuisances
from rled.study.episodes import Episodes
from rled.study.linear_q import LinearQ
from rled.study.tabular_q import TabularQ
from rled.study.values import ValueModel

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

    episodes: Episodes
    nuisances: Nuisances
    model: ValueModel | None
    tell_outcome: dict[str, float] = field(default_factory=dict)
    tell_action: dict[str, float] = field(default_factory=dict)

    def take(self, rows: Ints) -> "Adjustment":
        """On some whole episodes, whose nuisances are not fitted again."""
        nuisances = self.nuisances.take(rows)
        is_shared = self.episodes.log is self.nuisances.log
        episodes = replace(self.episodes, log=nuisances.log) if is_shared else self.episodes.take(rows)
        model = self.model and self.model.on(episodes, nuisances)
        return replace(self, episodes=episodes, nuisances=nuisances, model=model)

    def for_outcome(self, rewards: Floats, recorded: Bools | None) -> "Adjustment":
        """For other `rewards` (N,) of the same decisions. The behaviour's model stays, and more history may matter."""
        log = replace(self.episodes.log, rewards=rewards, recorded=recorded)
        episodes = replace(self.episodes, log=log)
        n_added = self.nuisances.n_added - len(self.nuisances.schema.columns) + len(episodes.schema.columns)
        nuisances = Nuisances(episodes.schema, log, self.nuisances.behaviour, n_added)
        return adjust(episodes, nuisances, keeps_behaviour=True)


def adjust(episodes: Episodes, nuisances: Nuisances, keeps_behaviour: bool = False) -> Adjustment:
    """Unless it `keeps_behaviour`, whatever foretells the action is added to the propensity's columns too."""
    model, history, tell_outcome, tell_action = None, None, dict[str, float](), dict[str, float]()
    if episodes.is_one_decision:
        expected = nuisances.mean_rewards[np.arange(len(episodes.log)), episodes.log.actions]
        screen = _Screen(episodes, nuisances, episodes.log.rewards - expected, None)
    else:
        model, residuals = _plain_model(episodes, nuisances)
        screen = _Screen(episodes, nuisances, residuals, model)
        history, tell_outcome, tell_action = screen.history()
    shares = [] if keeps_behaviour else list(screen.shares())
    added = side_by_side(history, *(each.context for each in shares))
    if added is None:
        return Adjustment(episodes, nuisances, model)
    schema, log = widened(episodes.schema, episodes.log, added)
    behaviour = nuisances.behaviour
    if (tell_action or shares) and not keeps_behaviour:
        sizes = np.min([each.sizes for each in shares], axis=0) if shares else None
        behaviour = replace(behaviour, schema=schema, log=log, narrower=behaviour, group_sizes=sizes)
    n_added = nuisances.n_added + len(added.columns)
    wider = Nuisances(schema, log, behaviour, n_added, nuisances.relevant_columns)
    if isinstance(model, TabularQ) and not (tell_outcome or shares):  # what moves only the action biases no counts
        return Adjustment(episodes, wider, model, tell_outcome, tell_action)
    episodes = replace(episodes, schema=schema, log=log, context=(*episodes.context, *added.names))
    return Adjustment(episodes, wider, model and LinearQ(episodes, wider), tell_outcome, tell_action)


def _plain_model(episodes: Episodes, nuisances: Nuisances) -> tuple[ValueModel, Floats]:
    """The model of the log's own columns, and what it leaves unexplained of each row's outcome under the behaviour."""
    model: ValueModel
    if columns := _recurring_columns(episodes):
        model = TabularQ(episodes, nuisances, columns)
        residuals = model.innovations(model.of_behaviour.on_all.residuals)
        others = [i for i in range(len(episodes.schema.columns)) if i not in columns]
        if not (others and _Screen(episodes, nuisances, residuals, model).any_column_matters(others)):
            return model, residuals
    model = LinearQ(episodes, nuisances)
    residuals = model.of_behaviour.held_out.residuals
    return model, residuals - model.advantages(residuals)[np.arange(len(residuals)), episodes.log.actions]


def _recurring_columns(episodes: Episodes) -> list[int]:
    """The state's columns if states recur; else those of few values, if these recur and some move. Otherwise none."""
    schema, log = episodes.schema, episodes.log
    if space_of(schema).shares_evidence:  # counts share nothing between actions
        return []
    if schema.finite:
        return [i for i, name in enumerate(schema.names) if name not in episodes.context]
    few = {*columns_of_few_values(log.states), schema.step_column}
    columns = [i for i, name in enumerate(schema.names) if i in few and name not in episodes.context]
    return columns if recur_and_move(schema, log, columns) else []


class _Screen:
    """Tests on a sample of the rows, with the outcome's `residuals` (N,). Counts need no other model."""

    def __init__(self, episodes: Episodes, nuisances: Nuisances, residuals: Floats, model: ValueModel | None) -> None:
        self._members = space_of(episodes.schema).outline.members
        schema, log = in_outline(episodes.schema, episodes.log)
        episodes = replace(episodes, schema=schema, log=log)
        self._episodes, self._nuisances, self._residuals = episodes, nuisances, residuals
        self._counts = model if isinstance(model, TabularQ) else None
        self._rows = nuisances.sample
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
        summaries = side_by_side(decisions, outcome_summaries(log, self._residuals))
        assert summaries is not None
        of_action = {}
        if not log.has_probability.all():
            of_action = self._tell_action(summaries.values[self._rows], _MOST_SUMMARIES)
        # Both kinds compete, or a running total would stand in for one action that pays late.
        actions = self._actions[:-1][:_MOST_LAGGED_ACTIONS]
        n_steps = min(int(self._episodes.times.max()), _MOST_LAGS)
        lags = earlier_actions(schema, log, actions, n_steps) if len(actions) else None
        candidates, n_summaries = side_by_side(summaries, lags), len(summaries.columns)
        assert candidates is not None
        values, of_outcome = candidates.values[self._rows], {}
        of_decisions = np.r_[: len(decisions.columns), n_summaries : len(candidates.columns)]
        if of_action or self._tell_outcome(values[:, of_decisions], 1):
            of_outcome = self._tell_outcome(values, _MOST_SUMMARIES)
        # An action that pays k steps later has to stay in the state in between.
        longest_lag = max((1 + (i - n_summaries) // len(actions) for i in of_outcome if i >= n_summaries), default=0)
        chosen = [i for i in of_outcome | of_action if i < n_summaries]
        chosen += range(n_summaries, n_summaries + len(actions) * longest_lag)
        return (
            side_by_side(candidates.only(chosen)),
            {candidates.names[i]: share for i, share in of_outcome.items()},
            {candidates.names[i]: share for i, share in of_action.items()},
        )

    def shares(self) -> Iterator[Shares]:
        """Those of the groups that have to be compared within."""
        if not self._episodes.log.has_probability.all() and len(self._actions) > 1:
            yield from self._unit_shares()
            yield from self._column_shares()

    def _unit_shares(self) -> Iterator[Shares]:
        """Of the episodes' first actions, if units differ in them and still try several.

        Where many units keep to one action, comparing within units gives those up. That is done only if the shares
        foretell the outcome. They cannot in a trial that gives each unit one action.
        """
        episodes = self._episodes
        if len(episodes.starts) < _EPISODES_A_UNIT * (episodes.units.max() + 1):
            return
        firsts = episodes.starts[episodes.numbers]
        shares = Shares.of(episodes.schema, episodes.log, self._actions[:-1], "unit", episodes.units, firsts)
        if self._tell_action(shares.of_others[self._rows], 1):
            values = shares.context.values
            is_mixed = ((values > 0) & (values < 1)).any(axis=1)
            if is_mixed.mean() >= _NEARLY_ALL or self._tell_outcome(values[self._rows], 1):
                yield shares

    def _column_shares(self) -> Iterator[Shares]:
        """By numbers that recur, such as days or postcodes, if their rows share a cause of action and outcome."""
        schema, log, rows = self._episodes.schema, self._episodes.log, self._rows
        columns = [i for i, column in enumerate(schema.columns) if column.categories is None]
        groupings = {i: groups for i in columns if (groups := groups_in(log.states[:, i])) is not None}
        evidence = self._episodes.units[rows], self._surprises()[:, :-1], self._residuals[rows]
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
            values = self._episodes.log.states[self._rows, i]
            bins = np.searchsorted(np.quantile(values, np.linspace(0, 1, _BINS + 1)[1:-1]), values)
            candidates += [bins, *(bins == number for number in np.unique(bins))]
        return bool(self._tell_outcome(np.array(candidates, dtype=float).T, 1))

    def _tell_outcome(self, candidates: Floats, most: int) -> dict[int, float]:
        """Under any one action, so that what only changes an action's effect is found too."""
        residuals = self._one_hot * self._residuals[self._rows, None]
        controls = np.hstack([self._one_hot, self._controls()])
        return foretelling(candidates, residuals, controls, self._episodes.units[self._rows], most)

    def _tell_action(self, candidates: Floats, most: int) -> dict[int, float]:
        return foretelling(candidates, self._surprises(), self._controls(), self._episodes.units[self._rows], most)

    def _surprises(self) -> Floats:
        """1[A = a] − b(a|s), for each of the commonest actions."""
        propensities = self._counts.propensities if self._counts else self._nuisances.behaviour.propensity.held_out
        propensities = propensities[self._rows]
        propensities = propensities @ self._members
        return self._one_hot - propensities[:, self._actions]

    def _controls(self) -> Floats:
        states = self._episodes.log.states[self._rows]
        return np.empty((len(states), 0)) if self._counts else self._nuisances.basis.linear(states)
