"""Which decisions the log has seen the like of."""

import numpy as np
from scipy.linalg import solve_triangular

from rled.arrays import Floats, Ints

_KNOWN_QUANTILE = 0.99
_ALWAYS_KNOWN = 0.01  # a hundred similar rows are enough, however many the other decisions have
_NEVER_KNOWN = 0.25  # and fewer than four are not, however few the others have


class Coverage:
    """Judges a decision by its leverage φᵀ(ΦᵀΦ + I)⁻¹φ, where Φ holds the logged rows with the same action.

    That is about one over the number of similar rows. Doubt begins at `known_leverage`, which nearly all of the log's
    own rows stay under when they are left out, within fixed limits.
    """

    def __init__(self, features: Floats, actions: Ints, n_actions: int) -> None:
        identity, self._whiteners = np.eye(features.shape[1]), []
        for action in range(n_actions):
            taken = features[actions == action]
            root = np.linalg.cholesky(taken.T @ taken + identity)
            self._whiteners.append(solve_triangular(root, identity, lower=True).T.astype(np.float32))
        leverages = self.leverages(features, actions)
        left_out = leverages / np.maximum(1 - leverages, 1e-6)
        self.known_leverage = float(np.clip(np.quantile(left_out, _KNOWN_QUANTILE), _ALWAYS_KNOWN, _NEVER_KNOWN))

    def leverages(self, features: Floats, actions: Ints) -> Floats:
        leverages, narrow = np.empty(len(actions)), features.astype(np.float32)
        for action in np.unique(actions):
            whitened = narrow[actions == action] @ self._whiteners[action]
            leverages[actions == action] = np.einsum("ij,ij->i", whitened, whitened)
        return leverages

    def doubts(self, features: Floats, actions: Ints) -> Floats:
        """From 0, where the log has many decisions like it, towards 1."""
        return 1 - self.known_leverage / np.maximum(self.leverages(features, actions), self.known_leverage)
