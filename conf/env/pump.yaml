_target_: rled.envs.simulated.small.Pump
gamma: 0.95
episodes: 1000 # roll-outs in a score
