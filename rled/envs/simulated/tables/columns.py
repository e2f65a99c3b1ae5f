"""How a standard normal quantity shows in a table, and what the table's cell says about it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from rled.arrays import Floats
from rled.data.schema import Column

_CATEGORY_COUNTS = (2, 2, 3, 4, 6, 12)
_MANY_CATEGORIES = 400


@dataclass(frozen=True, eq=False)
class Measure:
    """A number in some `unit`, which may be `is_skewed`; or a category, by the quantity's place among the `edges`.

    A share `gaps` of the numbers is missing. `meanings` holds what each category stands for, or else what a gap does.
    """

    unit: float
    is_skewed: bool
    gaps: float
    edges: Floats | None
    meanings: Floats

    @classmethod
    def draw(cls, rng: Generator, text_share: float, may_be_many: bool) -> "Measure":
        if rng.random() >= text_share:
            gaps = rng.choice([0, 0, 0, 0.05, 0.3])
            return cls(10.0 ** rng.integers(-1, 4), rng.random() < 0.35, gaps, None, rng.normal(size=1))
        count = _MANY_CATEGORIES if may_be_many and rng.random() < 0.15 else rng.choice(_CATEGORY_COUNTS)
        shares = rng.permutation(np.arange(1, count + 1) ** -0.7)
        shares /= shares.sum()
        meanings = rng.normal(size=count)
        meanings -= shares @ meanings
        return cls(1.0, False, 0.0, ndtri(shares.cumsum()[:-1]), meanings / np.sqrt(shares @ meanings**2))

    def column(self, name: str) -> Column:
        return Column(name, None if self.edges is None else tuple(f"k{i:03}" for i in range(len(self.meanings))))

    def show(self, quantities: Floats) -> Floats:
        if self.edges is not None:
            return np.searchsorted(self.edges, quantities).astype(float)
        cells = (self.unit * (np.exp(quantities) if self.is_skewed else 4 + quantities)).round(
            3 - round(np.log10(self.unit))
        )
        # Far digits decide what is missing, so that a quantity which stays the same stays missing.
        return np.where(quantities * 1e4 % 1 < self.gaps, np.nan, cells) if self.gaps else cells

    def read(self, cells: Floats) -> Floats:
        """What acts on the outcome, so that nothing but the table's cell does."""
        if self.edges is not None:
            return self.meanings[cells.astype(int)]
        quantities = np.log((cells / self.unit).clip(1e-3)) if self.is_skewed else cells / self.unit - 4
        return np.where(np.isnan(cells), self.meanings[0], quantities)
