"""Whether targeting helps: the gain from treating the best-rated rows first, against as many at random.

The curve is Radcliffe's (2007) Qini curve. The test is of the mean gap between the two (Yadlowsky et al., 2021).
"""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, among_allowed, in_pieces
from rled.features.actions import default_action, idle_action
from rled.ope.estimators import assess
from rled.ope.intervals import Interval
from rled.ope.verdicts import paired_gain
from rled.study.study import Study
from rled.study.target import Target

_N_POINTS = 8
_POINTS_AT_ONCE = 3  # each takes more memory than a narrow log does


@dataclass(frozen=True)
class BudgetCurve:
    """The `gains` over always taking `default`, and those `at_random`, at some `spends` for each decision.

    Without costs a spend is the share of the rows that are treated. `lead` is the mean gap between the two curves.
    """

    default: str
    has_costs: bool
    spends: list[float]
    gains: list[Interval]
    at_random: list[float]
    lead: Interval

    @classmethod
    def of(cls, study: Study, scores: Floats, costs: Floats | None, level: float) -> "BudgetCurve | None":
        """A treated row gets the best other action by the `scores` (N, A). Rows go by their lead per unit of cost."""
        log, labels = study.episodes.log, [str(label) for label in study.episodes.schema.actions]
        default, rows, eye = default_action(study.schema, log.actions, costs), np.arange(len(log)), np.eye(len(labels))
        if (
            len(labels) < 2
            or (study.schema.levers and idle_action(study.schema) is None)
            or (log.allowed is not None and not log.allowed[:, default].all())
        ):
            return None
        is_other = (eye[default] == 0) & (True if log.allowed is None else log.allowed)
        others = among_allowed(scores, is_other)
        actions = np.where(np.isfinite(others).any(axis=1), others.argmax(axis=1), default)
        extra = np.ones(len(log))
        if costs is not None:
            costs = np.broadcast_to(costs, scores.shape)
            extra = (costs[rows, actions] - costs[:, default]).clip(0)
        spends = extra * study.episodes.weights / study.episodes.weights.sum()
        if not spends.any():
            return None
        ratios = (scores[rows, actions] - scores[:, default]) / extra.clip(1e-9 * extra.max())
        shares = np.arange(1, _N_POINTS + 1) / _N_POINTS
        treated = _treated_first(ratios, spends / spends.sum(), shares)

        def treating(probabilities: Floats | float) -> Target:
            return Target(eye[default] + np.reshape(probabilities, (-1, 1)) * (eye[actions] - eye[default]))

        (nobody,) = assess(study, [treating(0.0)])
        if not nobody.is_supported:
            return None

        def gains_of(chances: Floats) -> list[Interval]:
            return [
                paired_gain(study, each, nobody, level)
                for piece in in_pieces(chances, _POINTS_AT_ONCE)
                for each in assess(study, list(map(treating, piece)))
            ]

        gains = [Interval(0.0, 0.0, 0.0, level), *gains_of(treated)]
        at_random = shares * gains[-1].estimate
        if not study.is_one_decision:  # earlier treatments change what later ones are worth
            at_random[:-1] = [gain.estimate for gain in gains_of(shares[:-1])]
        targeted, untargeted = assess(study, [treating(treated[:-1].mean(axis=0)), treating(shares[:-1].mean())])
        lead = paired_gain(study, targeted, untargeted, level)
        return cls(
            labels[default],
            costs is not None,
            [0.0, *(shares * spends.sum()).tolist()],
            gains,
            [0.0, *at_random.tolist()],
            lead,
        )


def _treated_first(ratios: Floats, spends: Floats, shares: Floats) -> Floats:
    """Each row's chance (P, N) of treatment when the highest `ratios` get the `shares` (P,). Ties share alike."""
    ranks = np.unique(-ratios, return_inverse=True)[1]
    sizes = np.bincount(ranks, spends)
    return ((shares[:, None] - (sizes.cumsum() - sizes)) / sizes.clip(1e-300)).clip(0, 1).round(9)[:, ranks]
