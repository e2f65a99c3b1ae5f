_target_: rled.envs.simulated.outside.held_out.Sailing
gamma: 0.98 # for the learners; the score is the undiscounted return
episodes: 120 # roll-outs in a score
noise: 0.15 # chance that the logger acts at random
