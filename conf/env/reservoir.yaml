_target_: rled.envs.simulated.outside.development.Reservoir
gamma: 0.95 # for the learners; the score is the undiscounted return
episodes: 100 # roll-outs in a score
noise: 0.15 # chance that the logger acts at random
