"""Gradient-boosted trees from LightGBM, set up to give the same trees on every run and machine."""

from typing import Any

import numpy as np

from rled.arrays import Floats, Ints
from rled.trees.forest import LEAF, Forest

_COMMON = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1, "max_bin": 63}
_PATIENCE = 8
_MOST_ROUNDS = 150


def dataset(inputs: Floats, labels: Floats | Ints, weights: Floats | None = None, **more: Any) -> Any:
    import lightgbm  # slow to import

    parameters = _COMMON | {"feature_pre_filter": False, "min_data_in_bin": 1}
    return lightgbm.Dataset(inputs, labels, weight=weights, params=parameters, **more).construct()


def booster_on(data: Any, **parameters: Any) -> Any:
    """A booster with no trees yet, for a caller who adds them by its own gradients."""
    import lightgbm

    return lightgbm.Booster(_COMMON | {"objective": "none"} | parameters, data)


def boost(data: Any, n_rounds: int, **parameters: Any) -> Any:
    import lightgbm

    return lightgbm.train(_COMMON | parameters, data, n_rounds)


def boost_by_folds(data: Any, folds: Ints, most_rounds: int, **parameters: Any) -> tuple[list[Any], int]:
    """For each fold a booster that has not seen it, and the number of rounds that did best on the held-out rows."""
    import lightgbm

    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
    result: Any = lightgbm.cv(_COMMON | parameters, data, most_rounds, splits, callbacks=[stop], return_cvbooster=True)
    return result["cvbooster"].boosters, result["cvbooster"].best_iteration


def regress_by_folds(
    inputs: Floats, targets: Floats, folds: Ints, weights: Floats | None = None, **parameters: Any
) -> list[Forest]:
    """For each fold a regression that has not seen it."""
    unit = float(targets.std()) or 1.0  # LightGBM sums gradients in single precision
    boosters, n_rounds = boost_by_folds(
        dataset(inputs, targets / unit, weights), folds, _MOST_ROUNDS, objective="l2", **parameters
    )
    return [forest_of(booster, n_rounds, unit) for booster in boosters]


def forest_of(booster: Any, n_rounds: int | None = None, scale: float = 1.0, start: int = 0) -> Forest:
    """A booster's raw scores as node arrays, with an output for each of its classes."""
    outputs, trees = np.eye(booster.num_model_per_iteration()), []
    for number, text in enumerate(booster.model_to_string(n_rounds, start).split("\nTree=")[1:]):
        fields = dict(line.split("=") for line in text.partition("\n\n")[0].splitlines()[1:])
        features, left, right = (
            np.array(fields[name].split(), dtype=np.int32) for name in ("split_feature", "left_child", "right_child")
        )
        thresholds, values = (np.array(fields[name].split(), dtype=float) for name in ("threshold", "leaf_value"))
        # The root, then each split's two children in turn. LightGBM writes the leaf i as ~i.
        nodes = np.append(0 if len(left) else -1, np.column_stack([left, right]))
        splits = np.where(nodes < 0, len(left), nodes)
        children = np.where(nodes < 0, ~nodes, 1 + 2 * nodes).astype(np.int32)
        leaves = np.outer(values, outputs[number % len(outputs)])
        trees.append(
            Forest(
                np.append(features, LEAF)[splits].astype(np.int32),
                np.append(thresholds, 0)[splits],
                children,
                leaves,
                np.zeros(1, np.int64),
            )
        )
    return Forest.weighted_sum(trees, [scale] * len(trees))
