_target_: rled.algos.guided.Guided
