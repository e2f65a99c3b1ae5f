"""The margin l(expert's action, other action) by which the expert's action should lead."""

import numpy as np

from rled.arrays import Floats
from rled.errors import RledError
from rled.settings import NonNegative

Margin = NonNegative | tuple[tuple[NonNegative, ...], ...]


def margin_matrix(margin: Margin, n_actions: int) -> Floats:
    """l (A, A), from one number for all other actions or from a row for each of the expert's actions."""
    if np.isscalar(margin):
        return np.multiply(margin, 1 - np.eye(n_actions))
    rows = margin if isinstance(margin, tuple | list) else ()
    if [len(row) for row in rows] != [n_actions] * n_actions or np.diagonal(np.array(rows)).any():
        raise RledError(f"algo.margin must be a number, or a {n_actions}×{n_actions} matrix with a zero diagonal")
    if not np.isfinite(rows).all():
        raise RledError("algo.margin must hold finite numbers")
    return np.array(rows, dtype=float)
