_target_: rled.algos.baselines.clone.Network
width: 64 # of each of the two hidden layers
