"""The default learner."""

from rled.algos.guided.guided import Guided

__all__ = ["Guided"]
