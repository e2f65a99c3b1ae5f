_target_: rled.algos.guided.Guided
extrapolate: false # whether it may take actions that neither table has tried in similar states
