_target_: rled.envs.simulated.small.Offer
gamma: 0.95
episodes: 1000 # roll-outs in a score
