"""Planning in a smooth model of how states move."""

from rled.algos.planners.smooth.smooth_planner import SmoothPlanner

__all__ = ["SmoothPlanner"]
