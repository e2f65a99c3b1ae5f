_target_: rled.envs.simulated.small.Lander
gamma: 0.99
episodes: 1000 # roll-outs in a score
