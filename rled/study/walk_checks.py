"""What a policy's `Walk` adds to a model of its value: where support is lacking, and a second opinion."""

from dataclasses import replace

import numpy as np

from rled.arrays import Floats
from rled.study.episodes import Episodes
from rled.study.values import FittedValues
from rled.study.walk import Walk

_COHERENCE = 0.5  # a standard error is half of the worst case, in which all stitches err one way


def unsupported_along(episodes: Episodes, walk: Walk, masses: Floats, untried: Floats) -> tuple[Floats, float]:
    """Each row's share (N,) of the policy's decisions that lack support, and the part of their sum that strays.

    `untried` (N,) is the share of a row's decision that goes to untried actions. The walk jumps out of the states in
    which that is all, though the policy may stay there. So they count at least as much as by the log's `masses` (N,).
    """
    as_logged = masses / masses.sum()
    onwards = (walk.occupancy * episodes.discounts - walk.strays).clip(0)
    continues = episodes.log.continues()
    # Where the walk's next state is no row's own, it may be any.
    visits = walk.starts + np.roll(onwards * continues, 1) + as_logged * (onwards @ ~continues)
    total = (visits.sum() + walk.strays.sum()) or 1
    strays = walk.strays / total
    by_action = max(visits / total * untried, as_logged * (1 - strays.sum()) * untried, key=np.sum)
    return by_action + strays, float(strays.sum())


def dissent(episodes: Episodes, walk: Walk, fitted: FittedValues) -> float:
    """The `walk`'s value less the model's."""
    modelled = walk.starts @ fitted.on_all.values + fitted.weights @ fitted.on_all.residuals
    return float(walk.occupancy @ episodes.log.rewards - modelled) if walk.starts.any() else 0.0


def checked_against(episodes: Episodes, walk: Walk, fitted: FittedValues, dissent_on_behaviour: float) -> FittedValues:
    """As far as the residuals are the model's own error, the value moves to the walk's, and may be off by as much.

    Where they are noise, the walk's pull towards the log is the larger fault, and it is ignored.

    The two can still err together, as when a policy is caught in a loop that both blur away. So each stitch of the
    walk may cost the model's error once, and these costs add up as far as no noise breaks such loops.
    """
    residuals, stitches = fitted.on_all.residuals, walk.stitches
    share = walk.twins.systematic_share(residuals)
    shift = share * (dissent(episodes, walk, fitted) - dissent_on_behaviour)
    mean_square = walk.occupancy @ residuals**2 / (walk.occupancy.sum() or 1)
    of_each_stitch = _COHERENCE * share * np.sqrt(share * mean_square)
    terms = {
        "dissent of the walk": np.array([shift]),
        "stitches": of_each_stitch * np.sqrt(stitches * stitches.sum()),
    }
    return replace(fitted, shift=shift, terms={**fitted.terms, **terms})
