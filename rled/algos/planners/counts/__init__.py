"""Planning in a model made of counts."""

from rled.algos.planners.counts.count_planner import CountPlanner

__all__ = ["CountPlanner"]
