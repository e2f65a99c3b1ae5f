"""The driving experiment of Syed and Schapire (2007): four apprentices of a poor teacher."""

from dataclasses import dataclass

import numpy as np

from rled.algos.apprenticeship.lpal import LPAL
from rled.algos.apprenticeship.mwal import MWAL, KnownMWAL, mwal_rounds
from rled.algos.apprenticeship.projection import ProjectionMethod
from rled.algos.base import fit_declared, given
from rled.arrays import Floats
from rled.envs.finite.driving import POOR_EXPERT, Driving
from rled.experiment.tasks import Dataset, FiniteTask
from rled.mdp.feature_model import FeatureModel
from rled.policies.kinds import components_of
from rled.streams import stream

_DATASET = Dataset(expert_trajectories=100, expert_horizon=100, random_trajectories=1000, random_horizon=50)


@dataclass(frozen=True, eq=False)
class DrivingResults:
    """Each method's exact feature `expectations` (k,) on the true dynamics, and MWAL's `weights` (T, k) by round."""

    expectations: dict[str, Floats]
    weights: Floats


def run_driving(rounds: int, seed: int) -> DrivingResults:
    """`mwal`, `lpal` and `projection` are given the dynamics and μ_E.

    `mwal_estimated` is section 3: it counts both from the scripted teacher's demonstrations and a random log.
    """
    mdp = Driving().build(stream(seed, "env", 0))
    model, teacher = FeatureModel.of(mdp.dynamics, given(mdp.reward_features), mdp.gamma), np.array(POOR_EXPERT)
    problem = FiniteTask(mdp, seed, 0).problem(_DATASET, 0)

    expectations = {"teacher": teacher}
    informed = {"mwal": KnownMWAL(rounds=rounds), "lpal": LPAL(), "projection": ProjectionMethod(rounds=rounds)}
    for name, learner in informed.items():
        expectations[name] = model.expectations(learner.play(model, teacher, problem.progress).stationary)
    estimated = fit_declared(MWAL(rounds=rounds), problem, stream(seed, "fit", 0, 0)).policy
    expectations["mwal_estimated"] = np.sum(
        [chance * model.expectations(part.probabilities(model.states)) for chance, part in components_of(estimated)],
        axis=0,
    )
    return DrivingResults(expectations, np.array([weights for weights, _ in mwal_rounds(model, teacher, rounds)]))
