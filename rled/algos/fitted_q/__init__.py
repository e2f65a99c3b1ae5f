"""Fitted Q-iteration on a ridge and boosted trees."""

from rled.algos.fitted_q.fitted_q import FittedQ

__all__ = ["FittedQ"]
