_target_: rled.envs.simulated.small.Swing
gamma: 0.98
episodes: 1000 # roll-outs in a score
