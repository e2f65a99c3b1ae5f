_target_: rled.envs.simulated.outside.development.SupplyChain
gamma: 0.99 # for the learners; the score is the undiscounted return
episodes: 200 # roll-outs in a score
noise: 0.15 # chance that the logger acts at random
