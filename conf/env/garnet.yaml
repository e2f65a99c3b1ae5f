_target_: rled.envs.finite.garnet.Garnet
dimensions: 3
side: 5
actions: 5
branching: 5
sigma: 1.0 # variance of the Gaussian that next states are drawn from
gamma: 0.99
