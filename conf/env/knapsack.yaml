_target_: rled.envs.simulated.outside.held_out.Knapsack
gamma: 0.99 # for the learners; the score is the undiscounted return
episodes: 400 # roll-outs in a score
noise: 0.1 # chance that the logger acts at random
