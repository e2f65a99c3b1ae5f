_target_: rled.algos.residual.tuned.ResidualTuned
n_trees: 300
step_size: 1.0 # step i is step_size / (i+1)^step_decay
step_decay: 0.5
margin: 1.0 # or a matrix with a row for each action of the expert
max_depth: auto # null grows trees in full; so does auto, but for depth 6 on over 10,000 continuous rows
tree: compiled # or sklearn, the reference
expert_weight: 1.0 # lambda
next_state_gradient: false
kernel_ridge: 1.0e-5 # lambda_K
kernel: auto # canonical where states recur, else smooth
reward_scale: 1.0 # rewards are rescaled to this standard deviation
