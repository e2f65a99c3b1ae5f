"""Estimates of E[f(s′) | sᵢ, aᵢ] from N transitions: Σ_p β_p(sᵢ,aᵢ)·f(s′_p), or B·f with B of the shape (N, N).

B itself is never formed. Section 4.1 of Piot, Geist and Pietquin (2014).
"""

from typing import Protocol

import numpy as np
from numpy import uint64 as unsigned
from scipy import sparse

from rled.arrays import Floats, Ints
from rled.compiled import compiled
from rled.features.bases import gram_of, ridge_inverse


class Embedding(Protocol):
    def apply(self, values: Floats) -> Floats:
        """B·values, of the shape (N,)."""
        ...

    def adjoint(self, values: Floats) -> Floats:
        """Bᵀ·values, of the shape (N,)."""
        ...


class OwnSample:
    """B = I: each transition's own next state stands for the expectation. This is the biased criterion."""

    def apply(self, values: Floats) -> Floats:
        return values

    adjoint = apply


class SameCell:
    """B = (K + λ_K·N·I)⁻¹K for the canonical kernel, which is 1 between samples with the same (s, a).

    K is then made of blocks of ones, so β_p(s,a) = 1/(n(s,a) + λ_K·N) within a block. B is symmetric.
    """

    def __init__(self, cells: Ints, ridge: float) -> None:
        self._cells = cells
        self._shares = 1 / np.maximum(np.bincount(cells) + ridge * len(cells), 1)

    def apply(self, values: Floats) -> Floats:
        pooled = np.empty_like(values)
        _pool(pooled, values, self._cells, self._shares)
        return pooled

    adjoint = apply


class LowRank:
    """B = (K + λ_K·N·I)⁻¹K for the kernel K = Z·Zᵀ of sparse features Z (N, M).

    This equals Z·(ZᵀZ + λ_K·N·I)⁻¹·Zᵀ, which takes memory linear in N. B is symmetric.
    """

    def __init__(self, features: sparse.csr_array, ridge: float) -> None:
        self._features = features
        self._inverse = ridge_inverse(gram_of(features), ridge * features.shape[0])

    def apply(self, values: Floats) -> Floats:
        return self._features @ (self._inverse @ (values @ self._features))

    adjoint = apply


@compiled
def _pool(pooled: Floats, values: Floats, cells: Ints, shares: Floats) -> None:
    """Give each sample its cell's share of the sum of the cell's `values`."""
    sums = np.zeros(len(shares))
    for i in range(len(cells)):
        sums[unsigned(cells[i])] += values[i]
    for i in range(len(cells)):
        pooled[i] = sums[unsigned(cells[i])] * shares[unsigned(cells[i])]
