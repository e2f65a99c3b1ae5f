_target_: rled.envs.simulated.waiting.Visits
gamma: 0.99 # for a day
episodes: 1000 # roll-outs in a score
