"""The R-learner of the actions' effects."""

from rled.algos.effects.effects import Effects

__all__ = ["Effects"]
