_target_: rled.envs.simulated.stories.Campaign
gamma: 1.0
episodes: 20000 # roll-outs in a score
