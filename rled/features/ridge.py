"""How strong a ridge the data ask for."""

import numpy as np

from rled.arrays import Floats

_RIDGES = np.logspace(-3, 6, 19)


def ridge_by_evidence(gram: Floats, moment: Floats, total: float | Floats, n_rows: float) -> tuple[float, float]:
    """λ and the noise's variance σ² with the highest marginal likelihood, if the coefficients are N(0, σ²/λ).

    The regression of y on X is given by its `gram` XᵀX, its `moment` Xᵀy and its `total` yᵀy.
    """
    eigenvalues, vectors = np.linalg.eigh(gram)
    eigenvalues, loads = eigenvalues.clip(0)[:, None], (moment @ vectors)[:, None]
    noises = np.maximum(total - (loads**2 / (eigenvalues + _RIDGES)).sum(axis=0), 1e-12 * total + 1e-300) / n_rows
    best = np.argmin(n_rows * np.log(noises) + np.log1p(eigenvalues / _RIDGES).sum(axis=0))
    return float(_RIDGES[best]), float(noises[best])
