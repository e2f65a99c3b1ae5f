"""Models of the outcome and of the propensity that a user brings, by scikit-learn's protocol.

Each is cloned for each fold. It reads the covariates as numbers with no gaps, and an outcome model the action too.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.errors import RledError, unknown
from rled.features.actions import space_of
from rled.nuisance.cross_fit import cross_fit
from rled.nuisance.propensity import among_offered

ROLES = ("outcome", "propensity")

_MOST_CLASSES = 20
_FLOOR = 0.01  # the share of the actions' overall distribution in each row's, since a forest may say 0


@dataclass(frozen=True, eq=False)
class UserModel:
    role: str
    estimator: Any

    @classmethod
    def of(cls, role: str, estimator: Any) -> "UserModel":
        """Refuses what cannot fill the `role`."""
        if isinstance(estimator, type):
            raise RledError(f"models[{role!r}] is the class {estimator.__name__}; pass {estimator.__name__}()")
        kind, method = ("regressor", "predict") if role == "outcome" else ("classifier", "predict_proba")
        tags = estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
        is_supervised = getattr(tags, "estimator_type", None) in (None, "regressor", "classifier")
        if not (is_supervised and hasattr(estimator, "fit") and hasattr(estimator, method)):
            raise RledError(
                f"models[{role!r}] must be a scikit-learn {kind}, with fit and {method}, and a "
                f"{type(estimator).__name__} is not"
            )
        return cls(role, estimator)

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    def can_regress(self, targets: Floats) -> bool:
        """A classifier gives the mean of an outcome that has a few values."""
        return not hasattr(self.estimator, "predict_proba") or len(np.unique(targets)) <= _MOST_CLASSES

    def outcomes(
        self, schema: Schema, log: Decisions, targets: Floats, weights: Floats, folds: Ints, seed: int
    ) -> Floats:
        """Each row's held-out Q(s, ·) (N, A). Between the anchors of an amount it is interpolated."""
        space, states = space_of(schema), schema.inputs(log.states)
        inputs = np.hstack([states, space.codes[log.actions]])
        is_classifier = hasattr(self.estimator, "predict_proba")

        def fit(rows: Bools) -> tuple[Any, Floats]:
            values, labels = np.unique(targets[rows], return_inverse=True)
            return self._fitted(inputs[rows], labels if is_classifier else targets[rows], weights[rows], seed), values

        def predict(fitted: tuple[Any, Floats], rows: Ints) -> Floats:
            model, values = fitted
            cases = (np.hstack([states[rows], np.tile(code, (len(rows), 1))]) for code in space.codes[space.anchors])
            means = [model.predict_proba(each) @ values if is_classifier else model.predict(each) for each in cases]
            return np.column_stack(means) @ space.interpolation(1).T

        with self._running():
            return _finite(cross_fit(fit, folds).held_out(predict))

    def propensities(self, schema: Schema, log: Decisions, folds: Ints, seed: int) -> Floats:
        """Each row's held-out b(·|s) (N, A). Each amount of the grid, or combination of columns, is a class."""
        inputs = schema.inputs(log.states)
        weights = log.weights_or_ones()

        def fit(rows: Bools) -> tuple[Any, Ints]:
            actions, labels = np.unique(log.actions[rows], return_inverse=True)
            return self._fitted(inputs[rows], labels, weights[rows], seed), actions

        def predict(fitted: tuple[Any, Ints], rows: Ints) -> Floats:
            model, actions = fitted
            return model.predict_proba(inputs[rows]) @ np.eye(schema.n_actions)[actions]

        with self._running():
            probabilities = _finite(cross_fit(fit, folds).held_out(predict))
        shares = np.bincount(log.actions, weights, schema.n_actions) / weights.sum()
        return among_offered((1 - _FLOOR) * probabilities + _FLOOR * shares, log.allowed)

    def _fitted(self, inputs: Floats, targets: Floats | Ints, weights: Floats, seed: int) -> Any:
        """A clone, seeded if it has no seed, and weighted if the rows differ and it takes weights."""
        from sklearn.base import clone  # slow to import
        from sklearn.utils.validation import has_fit_parameter

        model = clone(self.estimator, safe=False)
        if hasattr(model, "get_params"):
            unseeded = [
                key for key, value in model.get_params().items() if key.endswith("random_state") and value is None
            ]
            model.set_params(**dict.fromkeys(unseeded, seed % 2**31))
        step, last = model.steps[-1] if hasattr(model, "steps") else ("", model)
        keywords = {}
        if np.ptp(weights) > 1e-9 * weights.max() and has_fit_parameter(last, "sample_weight"):
            keywords[f"{step}__sample_weight" if step else "sample_weight"] = weights / weights.mean()
        model.fit(inputs, targets, **keywords)
        return model

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
            raise RledError(
                f"models[{self.role!r}], a {self.name}, failed on the log's columns as an array of numbers: {cause}"
            ) from error


@dataclass(frozen=True)
class Models:
    """None stands for rled's own."""

    outcome: UserModel | None = None
    propensity: UserModel | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any] | None) -> "Models":
        if given is not None and not isinstance(given, Mapping):
            raise RledError(f'models must be a mapping, as in {{"outcome": regressor}}, not a {type(given).__name__}')
        for role in given or ():
            if role not in ROLES:
                raise unknown("model", str(role), ROLES)
        return cls(**{role: UserModel.of(role, model) for role, model in (given or {}).items() if model is not None})


def _finite(predictions: Floats) -> Floats:
    if not np.isfinite(predictions).all():
        raise ValueError("it predicts NaN or infinity")
    return predictions
