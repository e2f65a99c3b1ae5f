_target_: rled.envs.simulated.small.Beam
gamma: 0.99
episodes: 1000 # roll-outs in a score
