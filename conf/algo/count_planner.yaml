_target_: rled.algos.planners.counts.CountPlanner
