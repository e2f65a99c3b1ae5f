_target_: rled.envs.simulated.waiting.Membership
gamma: 1.0
episodes: 20000 # roll-outs in a score
