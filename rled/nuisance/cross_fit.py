"""Cross-fitting (Chernozhukov et al., 2018): each row gets its prediction from a model that never saw its fold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from rled.arrays import Bools, Floats, Ints, in_pieces
from rled.parallel import in_parallel

Model = TypeVar("Model")

_ROWS_AT_ONCE = 5000


@dataclass(frozen=True, eq=False)
class CrossFit(Generic[Model]):
    """`models[k]` was fitted without the rows whose number in `folds` (N,) is k."""

    models: Sequence[Model]
    folds: Ints

    def held_out(self, predict: Callable[[Model, Ints], Floats]) -> Floats:
        """Each row's result (N, …) of `predict(model, rows)`, from the model that did not see it."""
        pieces = [
            (model, rows)
            for fold, model in enumerate(self.models)
            for rows in in_pieces(np.flatnonzero(self.folds == fold), _ROWS_AT_ONCE)
        ]
        parts = np.concatenate(in_parallel(lambda piece: predict(*piece), pieces))
        results = np.empty_like(parts)
        results[np.concatenate([rows for _, rows in pieces])] = parts
        return results


def cross_fit(
    fit: Callable[[Bools], Model], folds: Ints, progress: Callable[[Sequence[Any]], Iterable[Any]] = iter
) -> CrossFit[Model]:
    """`fit` is called once for each fold, with a mask (N,) of the rows that it may learn from."""
    return CrossFit([fit(folds != fold) for fold in progress(range(folds.max() + 1))], folds)
