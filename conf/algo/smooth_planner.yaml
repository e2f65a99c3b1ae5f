_target_: rled.algos.planners.smooth.SmoothPlanner
