_target_: rled.envs.simulated.outside.held_out.Building
gamma: 0.95 # for the learners; the score is the undiscounted return
episodes: 500 # roll-outs in a score
noise: 0.15 # chance that the logger acts at random
