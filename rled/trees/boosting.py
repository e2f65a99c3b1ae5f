"""Gradient-boosted trees from LightGBM, set up to give the same trees on every run and machine."""

import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from rled.arrays import Floats, Ints
from rled.errors import RledError
from rled.parallel import in_parallel
from rled.trees.forest import LEAF, Forest

_COMMON = {"num_threads": 1, "deterministic": True, "force_row_wise": True, "verbosity": -1, "max_bin": 63}
_PATIENCE = 8
_MOST_ROUNDS = 150
_BINNED_ROWS = 20_000
_THREAD = threading.local()


def _lightgbm() -> Any:
    try:
        import lightgbm  # slow to import
    except OSError as error:  # it needs OpenMP from the system
        remedy = "brew install libomp" if sys.platform == "darwin" else "sudo apt-get install libgomp1"
        raise RledError(
            f"LightGBM cannot load its library, which needs OpenMP; install that, as by: {remedy}"
        ) from error
    return lightgbm


def dataset(inputs: Floats, labels: Floats | Ints, weights: Floats | None = None, **more: Any) -> Any:
    parameters = _COMMON | {"feature_pre_filter": False, "min_data_in_bin": 1, "bin_construct_sample_cnt": _BINNED_ROWS}
    return _lightgbm().Dataset(inputs, labels, weight=weights, params=parameters, **more).construct()


def booster_on(data: Any, **parameters: Any) -> Any:
    """A booster with no trees yet, for a caller who adds them by its own gradients."""
    return _lightgbm().Booster(_COMMON | {"objective": "none"} | parameters, data)


def boost(data: Any, n_rounds: int, **parameters: Any) -> Any:
    return _lightgbm().train(_COMMON | parameters, data, n_rounds)


def boosters_by_fold(data: Any, folds: Ints, **parameters: Any) -> list[Any]:
    """For each fold a booster with no trees yet, which learns from the other folds and is checked on that one."""

    def booster_for(fold: int) -> Any:
        trained, held_out = (data.subset(np.flatnonzero(rows)).construct() for rows in (folds != fold, folds == fold))
        return _lightgbm().Booster(_COMMON | parameters, trained).add_valid(held_out, "held out")

    return list(map(booster_for, np.unique(folds)))


def best_round(
    step: Callable[[int], float], n_folds: int, most_rounds: int, patience: int = _PATIENCE, start: float = np.inf
) -> int:
    """Early stopping. `step` adds a round to a fold's booster and gives its held-out loss; `start` is that of none."""

    def quiet_step(fold: int) -> float:
        if not getattr(_THREAD, "is_quiet", False):  # LightGBM keeps its verbosity for each thread
            dataset(np.zeros((1, 1)), np.zeros(1))
            _THREAD.is_quiet = True
        return step(fold)

    losses = [start]
    while len(losses) <= most_rounds and len(losses) - np.argmin(losses) <= patience:
        losses.append(sum(in_parallel(quiet_step, range(n_folds))))
    return int(np.argmin(losses))


def boost_by_folds(data: Any, folds: Ints, most_rounds: int, **parameters: Any) -> tuple[list[Any], int]:
    """For each fold a booster that has not seen it, and the number of rounds that did best on the held-out rows."""
    boosters = boosters_by_fold(data, folds, **parameters)

    def step(fold: int) -> float:
        boosters[fold].update()
        return float(boosters[fold].eval_valid()[0][2])

    return boosters, best_round(step, len(boosters), most_rounds)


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
