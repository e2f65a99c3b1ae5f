_target_: rled.envs.simulated.waiting.Mailing
gamma: 1.0
episodes: 20000 # roll-outs in a score
