_target_: rled.envs.simulated.stories.Retention
gamma: 1.0
episodes: 4000 # roll-outs in a score
