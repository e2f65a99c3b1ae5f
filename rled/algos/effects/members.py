"""Models of how the actions' effects vary with the state, each cross-fitted."""

from dataclasses import replace
from typing import Any

import numpy as np

from rled.algos.effects.rloss import RLoss, boosted_effects, ridge_effects
from rled.algos.effects.stacking import Member, Stack
from rled.algos.fitted_q.ridge import ActionRidge
from rled.arrays import Floats, Ints
from rled.features.ramps import Ramps
from rled.nuisance.cross_fit import CrossFit
from rled.policies.scorers import BoostedScores, LinearScores, Scorer, SummedScores, mean_of
from rled.trees.boosting import regress_by_folds

FEWEST_ROWS = 60
_TREES: dict[str, dict[str, Any]] = {
    "stumps": {"num_leaves": 2, "learning_rate": 0.3, "min_data_in_leaf": 20},
    "trees": {"num_leaves": 6, "learning_rate": 0.2, "min_data_in_leaf": 10},
}
_OUTCOME_TREES: dict[str, Any] = {"num_leaves": 12, "learning_rate": 0.2, "min_data_in_leaf": 10}


def can_fit(loss: RLoss) -> bool:
    return len(loss.states) >= FEWEST_ROWS and bool(loss.folds.any() and np.ptp(loss.states, axis=0).any())


def effect_members(loss: RLoss, relevant: Ints) -> list[Member]:
    """Each is fitted to the R-loss, on what the constant effects leave."""
    loss = replace(loss, outcomes=loss.outcomes - loss.contrasts @ Stack.of(loss, []).constants)
    ramps = Ramps.of(loss.schema, loss.states)
    columns = np.array(loss.schema.input_columns())[ramps.inputs]
    ranks = {column: rank for rank, column in enumerate(relevant.tolist())}
    order = sorted(range(len(columns)), key=lambda ramp: ranks.get(columns[ramp], len(ranks)))
    lines = 1.0 * (ramps.inputs[:, None] == list(dict.fromkeys(ramps.inputs[order].tolist())))
    lines /= np.sqrt(lines.sum(axis=0))
    by_fold = {"linear": ridge_effects(loss, ramps, lines)}
    if (is_relevant := np.isin(columns, relevant)).any():
        by_fold["additive"] = ridge_effects(loss, ramps, np.eye(len(columns))[:, order[: is_relevant.sum()]])
    by_fold |= {name: boosted_effects(loss, **parameters) for name, parameters in _TREES.items()}
    return [_member(name, scorers, loss) for name, scorers in by_fold.items() if scorers]


def outcome_members(loss: RLoss, actions: Ints, rewards: Floats, relevant: Ints) -> list[Member]:
    """Regressions of the `rewards` themselves, which lose nothing to a baseline's error where there is little noise.

    One is a line for each action in the columns as they are, and the other adds trees to that.
    """
    schema, inputs = loss.schema, loss.schema.inputs(loss.states)
    ranks = np.array([[*relevant.tolist(), column].index(column) for column in schema.input_columns()])
    lows, highs = np.quantile(inputs, [0.0005, 0.9995], axis=0)
    kept = np.array([each for each in np.argsort(ranks, kind="stable") if highs[each] > lows[each]], dtype=int)
    if not len(kept):
        return []
    ramps = Ramps(schema, kept, lows[kept], highs[kept])
    values = ramps(loss.states)
    scales = np.maximum(values.std(axis=0), 0.05)
    n_relevant = int((ranks[kept] < len(relevant)).sum())
    ridge = ActionRidge(
        values / scales, [n_relevant], values[:, :0], actions, schema.n_actions, loss.weights, loss.folds
    )
    ridge.tune(rewards)
    fitted = ridge.fit(rewards)
    lines: list[Scorer] = [
        LinearScores(ramps, slopes / scales[:, None], offsets)
        for slopes, offsets in zip(fitted.slopes, fitted.offsets, strict=True)
    ]
    by_lines = _member("linear_outcomes", lines, loss)
    residuals, codes = rewards - by_lines.held_out[np.arange(len(actions)), actions], np.eye(schema.n_actions)
    forests = regress_by_folds(
        np.hstack([inputs, codes[actions]]), residuals, loss.folds, loss.weights, **_OUTCOME_TREES
    )
    both: list[Scorer] = [
        SummedScores((line, BoostedScores(schema, forest, codes)), np.ones(2))
        for line, forest in zip(lines, forests, strict=True)
    ]
    return [by_lines, _member("boosted_outcomes", both, loss)]


def _member(name: str, scorers: list[Scorer], loss: RLoss) -> Member:
    held_out = CrossFit(scorers, loss.folds).held_out(lambda scorer, rows: scorer(loss.states[rows]))
    return Member(name, mean_of(scorers), held_out)
