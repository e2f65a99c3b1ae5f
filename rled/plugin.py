"""All that a plugin needs. These names are public; the modules that they come from are not."""

from rled.algos.base import Algorithm, Fit, Need, Problem
from rled.data.records import Demonstrations, Transitions
from rled.data.schema import Column, Horizon, Lever, Schema
from rled.envs.base import Environment
from rled.envs.simulated.gym import Simulator
from rled.envs.simulated.process import Outcome, Process
from rled.errors import RledError
from rled.mdp.model import Dynamics, FiniteMDP, RewardFeatures
from rled.policies.kinds import GreedyPolicy, MixedPolicy, Policy, StochasticPolicy
from rled.policies.scorers import TableScores
from rled.settings import Count, Discount, NonNegative, Positive, Probability

__all__ = [
    "Algorithm",
    "Column",
    "Count",
    "Demonstrations",
    "Discount",
    "Dynamics",
    "Environment",
    "FiniteMDP",
    "Fit",
    "GreedyPolicy",
    "Horizon",
    "Lever",
    "MixedPolicy",
    "Need",
    "NonNegative",
    "Outcome",
    "Policy",
    "Positive",
    "Probability",
    "Problem",
    "Process",
    "RewardFeatures",
    "RledError",
    "Schema",
    "Simulator",
    "StochasticPolicy",
    "TableScores",
    "Transitions",
]
