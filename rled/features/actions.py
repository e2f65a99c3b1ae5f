"""The action space: a basis φ(a) by which actions share evidence, be they labels, amounts or several columns.

Labels have indicators, an amount has splines, and several columns have theirs side by side, with products (Demirer
et al., 2019). Amounts are decided on a grid, so a score function is always (N, A).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import combinations

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.schema import Lever, Schema

_SCALES = np.array([1, 0.7, 0.4, 0.25, 0.15, 0.1, 0.07])  # of ever rougher splines, so that a ridge prefers the smooth
_SPIKE_SCALE, _PRODUCT_SCALE = 1.5, 0.4
_TERMS_IN_PRODUCTS = 3
_ANCHORS = (7, 4, 3, 3)  # for each amount, by the number of amounts
_BANDS, _BANDS_IN_PAIRS = 12, 6
_NEAR = 0.1  # of a lever's levels
_FEWEST_ORDERED_LABELS = 5


@dataclass(frozen=True, eq=False)
class Facet:
    """A way to sort the actions into a few `groups` (A,), with a name for each."""

    groups: Ints
    names: Sequence[str]

    @property
    def members(self) -> Floats:
        """(A, G)"""
        return np.eye(len(self.names))[self.groups]


@dataclass(frozen=True, eq=False)
class ActionSpace:
    """Plain labels are one lever that is no amount."""

    levers: tuple[Lever, ...]

    @cached_property
    def levels(self) -> tuple[Ints, ...]:
        """For each lever, its level in each action."""
        sizes = [len(lever.levels) for lever in self.levers]
        return np.unravel_index(np.arange(np.prod(sizes)), sizes)

    @cached_property
    def main(self) -> Floats:
        """φ (A, K) without the products."""
        return np.hstack([_basis(lever)[own] for lever, own in zip(self.levers, self.levels, strict=True)])

    @cached_property
    def products(self) -> Floats:
        parts = [
            _basis(lever)[own, : _TERMS_IN_PRODUCTS if lever.is_amount else None]
            for lever, own in zip(self.levers, self.levels, strict=True)
        ]
        pairs = [(one[:, :, None] * other[:, None]).reshape(len(one), -1) for one, other in combinations(parts, 2)]
        return _PRODUCT_SCALE * np.hstack([self.main[:, :0], *pairs])

    @cached_property
    def basis(self) -> Floats:
        return np.hstack([self.main, self.products])

    @cached_property
    def codes(self) -> Floats:
        """An action as inputs (A, C) for trees."""
        pairs = zip(self.levers, self.levels, strict=True)
        return np.hstack(
            [own[:, None] if lever.is_amount else np.eye(len(lever.levels))[own] for lever, own in pairs], dtype=float
        )

    @cached_property
    def anchors(self) -> Ints:
        """The actions of a coarse grid, between which a function of the action can be interpolated."""
        masks = [np.isin(own, kept) for own, kept in zip(self.levels, self._anchor_levels, strict=True)]
        return np.flatnonzero(np.all(masks, axis=0))

    def interpolation(self, degree: int) -> Floats:
        """Each action's weights (A, anchors), by splines of this `degree`."""
        pairs = zip(self.levers, self._anchor_levels, strict=True)
        return reduce(np.kron, [_interpolation(lever, kept, degree) for lever, kept in pairs])

    @cached_property
    def facets(self) -> list[Facet]:
        """Each lever's labels or bands of amounts, and then each pair of levers'."""
        singles, coarse = ([self._facet(i, n) for i in range(len(self.levers))] for n in (_BANDS, _BANDS_IN_PAIRS))
        return singles + [_crossed(*pair) for pair in combinations(coarse, 2)]

    @cached_property
    def outline(self) -> Facet:
        """Few groups, for tests that need many rows in each."""
        return reduce(_crossed, [self._facet(i, 3 if len(self.levers) == 1 else 2) for i in range(len(self.levers))])

    @cached_property
    def are_near(self) -> Bools:
        """Whether (A, A) two actions have the same labels and much the same amounts."""
        pairs = zip(self.levers, self.levels, strict=True)
        return np.all(
            [np.abs(own[:, None] - own) <= _NEAR * len(lever.levels) * lever.is_amount for lever, own in pairs], axis=0
        )

    @cached_property
    def _anchor_levels(self) -> list[Ints]:
        count = _ANCHORS[sum(lever.is_amount for lever in self.levers) - 1]
        return [_anchors(lever, count) for lever in self.levers]

    def _facet(self, position: int, n_bands: int) -> Facet:
        lever, prefix = self.levers[position], f"{self.levers[position].name} " if len(self.levers) > 1 else ""
        bands = np.arange(len(lever.levels))
        if lever.is_amount:
            keys = 2 * (bands * n_bands // len(bands))
            if lever.spike is not None:
                keys = keys + (bands == lever.spike) + 2 * (bands > lever.spike)
            bands = np.unique(keys, return_inverse=True)[1]
        ends = [[lever.levels[i] for i in np.flatnonzero(bands == band)[[0, -1]]] for band in range(bands.max() + 1)]
        unit = f" × {lever.reference.name}" if lever.reference else ""
        return Facet(
            bands[self.levels[position]],
            [f"{prefix}{low}" + (f" to {high}" if high != low else "") + unit for low, high in ends],
        )


@lru_cache(maxsize=16)
def _space(levers: tuple[Lever, ...], spelling: str) -> ActionSpace:
    return ActionSpace(levers)


def space_of(schema: Schema) -> ActionSpace:
    levers = schema.levers or (Lever("action", schema.actions),)
    return _space(levers, repr(levers))  # 1 equals True, and is spelled otherwise


def basis_of(schema: Schema) -> Floats:
    return space_of(schema).basis if schema.levers else np.eye(schema.n_actions)


def ordered_basis(schema: Schema) -> Floats | None:
    """Splines over labels that are numbers, in case neighbours are alike."""
    labels = [label for label in schema.actions if not isinstance(label, str)]
    if schema.levers or len(labels) < max(_FEWEST_ORDERED_LABELS, schema.n_actions):
        return None
    return _basis(Lever("action", tuple(sorted(labels)), is_amount=True))[np.argsort(np.argsort(labels))]


def in_groups(schema: Schema, facet: Facet) -> Schema:
    return replace(schema, actions=tuple(facet.names), levers=())


def _crossed(one: Facet, other: Facet) -> Facet:
    names = [f"{first}, {second}" for first in one.names for second in other.names]
    return Facet(one.groups * len(other.names) + other.groups, names)


def _smooth_part(lever: Lever) -> tuple[Floats, Bools]:
    """The amounts, from 0 to 1 over the levels other than the spike, and a mask of those."""
    amounts = lever.positions()
    is_smooth = np.arange(len(amounts)) != (lever.spike if len(amounts) > 2 else None)
    return ((amounts - amounts[is_smooth].min()) / (np.ptp(amounts[is_smooth]) or 1)).clip(0, 1), is_smooth


def _basis(lever: Lever) -> Floats:
    """Centred indicators, or orthogonal cubic splines from the smoothest up (Demmler and Reinsch, 1975)."""
    from scipy.interpolate import CubicSpline  # slow to import

    x, is_smooth = _smooth_part(lever) if lever.is_amount else (np.zeros(0), np.zeros(0, dtype=bool))
    if is_smooth.sum() < 3:
        return np.eye(len(lever.levels)) - 1 / len(lever.levels)
    knots = np.quantile(x[is_smooth], np.linspace(0, 1, min(len(_SCALES) + 1, is_smooth.sum())))
    splines = CubicSpline(knots, np.eye(len(knots)))
    inverse = np.linalg.inv(np.linalg.qr(splines(x[is_smooth]) / np.sqrt(is_smooth.sum()), "r"))
    bends = splines(np.linspace(0, 1, 100), 2) @ inverse
    rough = splines(x) @ inverse @ np.linalg.eigh(bends.T @ bends)[1][:, 2:]
    terms = np.column_stack([(x - x[is_smooth].mean()) / x[is_smooth].std(), rough * np.where(rough[-1] < 0, -1, 1)])
    terms *= _SCALES[: terms.shape[1]]
    return terms if is_smooth.all() else np.column_stack([terms[:, 0], _SPIKE_SCALE * ~is_smooth, terms[:, 1:]])


def _anchors(lever: Lever, count: int) -> Ints:
    if not lever.is_amount:
        return np.arange(len(lever.levels))
    is_smooth = _smooth_part(lever)[1]
    smooth = np.flatnonzero(is_smooth)
    return np.union1d(smooth[np.linspace(0, len(smooth) - 1, count).round().astype(int)], np.flatnonzero(~is_smooth))


def _interpolation(lever: Lever, anchors: Ints, degree: int) -> Floats:
    from scipy.interpolate import make_interp_spline  # slow to import

    weights = np.eye(len(lever.levels))[:, anchors]
    if len(anchors) < len(lever.levels):
        x, is_smooth = _smooth_part(lever)
        kept = is_smooth[anchors]
        spline = make_interp_spline(x[anchors[kept]], np.eye(len(anchors))[kept], min(degree, kept.sum() - 1))
        weights[is_smooth] = spline(x[is_smooth]).round(12)
    return weights
