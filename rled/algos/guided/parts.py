"""The parts of the finite method that scripts/guided_ablation.py leaves out, one at a time."""

from enum import Flag, auto


class Part(Flag):
    UNSEEN_STATES = auto()
    COLUMN_PRIOR = auto()
    TREES_BY_ACTION = auto()
    FITTED_PRIOR_WEIGHT = auto()
    SHARED_REWARDS = auto()
    REWARD_CEILING = auto()
    HABITS = auto()
    DOUBTED_PROMISES = auto()
    PESSIMISM = auto()
    EXPERT = auto()
    CLONERS = auto()
    FITTED_TRUST = auto()


NO_PART = Part(0)
