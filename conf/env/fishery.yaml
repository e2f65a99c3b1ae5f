_target_: rled.envs.simulated.outside.held_out.Fishery
gamma: 0.98 # for the learners; the score is the undiscounted return
episodes: 200 # roll-outs in a score
noise: 0.1 # chance that the logger acts at random
