_target_: rled.envs.simulated.outside.held_out.Obstacles
gamma: 0.95 # for the learners; the score is the undiscounted return
episodes: 600 # roll-outs in a score
noise: 0.1 # chance that the logger acts at random
