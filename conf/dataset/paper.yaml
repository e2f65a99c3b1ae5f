expert_trajectories: 5 # L_E
expert_horizon: 50 # H_E
expert_noise: 0.0 # chance that the expert takes a uniformly random action
teacher: own # the environment's; or flawless, slipping, short_sighted, biased or useless
random_trajectories: 300 # L_R
random_horizon: 5 # H_R
behaviour: random # who acts in the log: random, epsilon_greedy, or the environment's own
epsilon: 0.3 # chance of a random action under epsilon_greedy
