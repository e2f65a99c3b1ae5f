"""Models of how the actions' effects vary with the state, each cross-fitted."""

from dataclasses import replace
from typing import Any

import numpy as np

from rled.algos.effects.network import network_effects
from rled.algos.effects.rloss import RLoss, boosted_effects, ridge_effects
from rled.algos.effects.stacking import Member, Stack
from rled.arrays import Bools, Floats, Ints, unrevealing_quantiles
from rled.features.action_ridge import ActionRidge
from rled.features.actions import space_of
from rled.features.ramps import Ramps
from rled.nuisance.cross_fit import CrossFit
from rled.policies.scorers import BoostedScores, LinearScores, Scorer, SummedScores, mapped, mean_of
from rled.trees.boosting import regress_by_folds

FEWEST_ROWS = 60
_MOST_BOOSTED_TERMS = 8
_FEWEST_NETWORK_INPUTS = 4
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
    is_relevant = np.isin(columns, relevant)
    splines = np.eye(len(columns))[:, order[: is_relevant.sum()]]
    by_fold: dict[str, list[Scorer]] = {}
    for prefix, basis in space_of(loss.schema).effect_bases.items():
        own = loss if basis is None else loss.in_basis(basis)
        found = {"linear": ridge_effects(own, ramps, lines)}
        if is_relevant.any():
            found["additive"] = ridge_effects(own, ramps, splines)
        if basis is None:
            found |= {name: boosted_effects(own, **parameters) for name, parameters in _TREES.items()}
        elif prefix != "joint_":
            found["network"] = network_effects(own, ramps, lines[:, : _n_network_inputs(ramps, is_relevant)])
            smoothest = basis[:, np.sort(np.argsort(-basis.var(axis=0), kind="stable")[:_MOST_BOOSTED_TERMS])]
            trees = boosted_effects(loss.in_basis(smoothest), **_TREES["trees"])
            by_fold[f"{prefix}trees"] = [mapped(each, smoothest.T) for each in trees]
        for name, scorers in found.items():
            by_fold[prefix + name] = scorers if basis is None else [mapped(each, basis.T) for each in scorers]
    return [_member(name, scorers, loss) for name, scorers in by_fold.items() if scorers]


def _n_network_inputs(ramps: Ramps, is_relevant: Bools) -> int:
    return max(len(np.unique(ramps.inputs[is_relevant])), _FEWEST_NETWORK_INPUTS)


def outcome_members(loss: RLoss, actions: Ints, rewards: Floats, relevant: Ints) -> list[Member]:
    """Regressions of the `rewards` themselves, which lose nothing to a baseline's error where there is little noise.

    One is a line for each action in the columns as they are, and the other adds trees to that.
    """
    schema, inputs = loss.schema, loss.schema.inputs(loss.states)
    ranks = np.array([[*relevant.tolist(), column].index(column) for column in schema.input_columns()])
    lows, highs = np.transpose([unrevealing_quantiles(values, [0.0005, 0.9995]) for values in inputs.T])
    kept = np.array([each for each in np.argsort(ranks, kind="stable") if highs[each] > lows[each]], dtype=int)
    if not len(kept):
        return []
    space = space_of(schema)
    reach = (highs - lows)[kept]  # a line that stopped where a small sample does would be wrong for many new rows
    ramps = Ramps(schema, kept, lows[kept] - reach, highs[kept] + reach)
    values = ramps(loss.states)
    scales = np.maximum(values.std(axis=0), 0.05 / 3)
    n_relevant = int((ranks[kept] < len(relevant)).sum())
    ridge = ActionRidge(values / scales, [n_relevant], values[:, :0], actions, space.basis, loss.weights, loss.folds)
    ridge.tune(rewards)
    fitted = ridge.fit(rewards)
    lines: list[Scorer] = [
        LinearScores(ramps, slopes / scales[:, None], offsets)
        for slopes, offsets in zip(fitted.slopes, fitted.offsets, strict=True)
    ]
    by_lines = _member("linear_outcomes", lines, loss)
    residuals, codes = rewards - by_lines.held_out[np.arange(len(actions)), actions], space.codes
    mixing = space.interpolation(2).T
    forests = regress_by_folds(
        np.hstack([inputs, codes[actions]]), residuals, loss.folds, loss.weights, **_OUTCOME_TREES
    )
    trees: list[Scorer] = [mapped(BoostedScores(schema, forest, codes[space.anchors]), mixing) for forest in forests]
    both: list[Scorer] = [SummedScores(pair, np.ones(2)) for pair in zip(lines, trees, strict=True)]
    return [by_lines, _member("boosted_outcomes", both, loss)]


def _member(name: str, scorers: list[Scorer], loss: RLoss) -> Member:
    held_out = CrossFit(scorers, loss.folds).held_out(lambda scorer, rows: scorer(loss.states[rows]))
    return Member(name, mean_of(scorers), held_out)
