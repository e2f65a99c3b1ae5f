"""The expert's feature expectations μ̂_E, from demonstrations of any lengths."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from rled.arrays import Floats, Ints
from rled.data.index import StateIndex
from rled.data.records import Demonstrations
from rled.mdp.feature_model import FeatureModel


class ExpertEstimate(NamedTuple):
    """μ̂_E (k,), from m trajectories that lack the share `missing_mass` of their discounted steps.

    `tail_error` bounds what those steps can change in μ̂_E.
    """

    expectations: Floats
    n_trajectories: int
    missing_mass: float
    tail_error: float


def estimate_expert(model: FeatureModel, demonstrations: Demonstrations, complete_tails: bool) -> ExpertEstimate:
    """The mean over trajectories of Σ_t γᵗ·φ(s_t). A trajectory is a run of consecutive steps.

    One that ended stays in its ending. One that was cut after H steps holds only 1 − γᴴ of the mass that a
    policy's μ has; `complete_tails` lets the missing steps look like those that were seen.
    """
    gamma, numbers = model.gamma, StateIndex.of(model.states).find(demonstrations.states)
    lasts = np.flatnonzero(~demonstrations.continues())
    lengths = np.diff(lasts, prepend=-1)
    steps = np.arange(len(demonstrations)) - (lasts + 1 - lengths).repeat(lengths)
    visits = np.bincount(numbers, gamma**steps, model.n_states).astype(float)

    into_endings = model.transitions[numbers[lasts] * model.n_actions + demonstrations.actions[lasts]][:, model.endings]
    probabilities, tails = into_endings.sum(axis=1), gamma**lengths
    cuts = (1 - probabilities).clip(min=0) * _cut_chances(probabilities, lengths)
    # Demonstrations do not say why they stop, so each tail is shared between an ending and a cut by Bayes' rule.
    shares = tails / (probabilities + cuts)
    visits[model.endings] += shares @ into_endings / (1 - gamma)
    missing_mass = float(shares @ cuts / len(lasts))
    expectations, tail_error = visits @ model.features / len(lasts), missing_mass / (1 - gamma)
    if complete_tails:  # a guess in [−1, 1] can be twice as far off as a guess of 0
        expectations, tail_error = expectations / (1 - missing_mass), 2 * tail_error
    return ExpertEstimate(expectations, len(lasts), missing_mass, tail_error)


def _cut_chances(ending_chances: Floats, lengths: Ints) -> Floats:
    """For each trajectory, the chance that the record would stop at its last step although the episode went on.

    Where several share the greatest length, that is a time limit. All other steps have one chance, the likeliest.
    """
    at_limit = (lengths == lengths.max()) & (np.count_nonzero(lengths == lengths.max()) > 1)
    endings, n_uncut = ending_chances[~at_limit], (lengths - 1).sum()

    def surprise(cut: float) -> float:
        return float(-np.log(endings + (1 - endings) * cut).sum() - n_uncut * np.log1p(-cut))

    return np.where(at_limit, 1.0, optimize.minimize_scalar(surprise, bounds=(0, 1), options={"xatol": 1e-14}).x)
