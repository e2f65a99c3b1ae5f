"""Limits over a table that comes in parts. A first pass gives each part a quota, and a second keeps to it.

Each part leaves a small weighted summary of its rows. The programme is solved on all the summaries, and what a
part's own rows use in that solution is its quota. Whatever a part leaves unused passes on to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints
from rled.decide.allocation import shares_of
from rled.decide.limits import Limits

_SURE_RANKS = 200


@dataclass(frozen=True, eq=False)
class Summary:
    """Some rows' `scores`, `wanted` actions, `uses` and `weights`, and the `least` (K,) that the part can use."""

    scores: Floats
    wanted: Ints
    uses: Floats
    weights: Floats
    least: Floats

    @classmethod
    def of(cls, scores: Floats, wanted: Ints, uses: Floats) -> "Summary":
        """The row that gains r-th most for each unit of a resource is kept with the chance 200/r.

        So the summary is as sharp for 200 calls among 50,000,000 rows as for a tenth of them.
        """
        offered = np.isfinite(scores)
        floors = np.where(offered[:, :, None], uses, np.inf).min(axis=1)
        ranks = np.full(len(scores), len(scores))
        for own, floor in zip(np.moveaxis(uses, 2, 0), floors.T, strict=True):
            extra = own - floor[:, None]
            frugal = np.where(extra == 0, scores, -np.inf).max(axis=1, keepdims=True)
            yields = np.where(offered & (extra > 0), (scores - frugal) / np.where(extra > 0, extra, 1), -np.inf)
            ranks = np.minimum(ranks, np.argsort(np.argsort(-yields.max(axis=1), kind="stable")))
        order = np.argsort(ranks, kind="stable")
        probabilities = np.minimum(1, _SURE_RANKS / (1 + ranks[order]))
        is_kept = np.diff(np.floor(0.5 + np.cumsum(probabilities)), prepend=0) > 0  # systematic sampling
        rows, weights = order[is_kept], 1 / probabilities[is_kept]
        weights = 1 + (weights - 1) * (len(scores) - len(rows)) / ((weights - 1).sum() or 1)  # they sum to the rows
        return cls(scores[rows], wanted[rows], uses[rows], weights, floors.sum(axis=0))


def reserves(summaries: Sequence[Summary], capacities: Floats) -> Floats:
    """What each part (P, K) must leave of the `capacities` for those after it."""
    scores, wanted, uses, weights = (
        np.concatenate([getattr(each, name) for each in summaries]) for name in ("scores", "wanted", "uses", "weights")
    )
    used = np.einsum("n,na,nak->nk", weights, shares_of(scores, wanted, Limits(uses, weights, capacities)), uses)
    ends = np.cumsum([len(each.wanted) for each in summaries])[:-1]
    least = np.array([each.least for each in summaries])
    extras = (np.array([own.sum(axis=0) for own in np.split(used, ends)]) - least).clip(0)
    spare = (capacities - least.sum(axis=0)).clip(0)
    quotas = least + extras * np.minimum(1, spare / extras.sum(axis=0).clip(1e-300))
    return np.cumsum(quotas[::-1], axis=0)[::-1] - quotas
