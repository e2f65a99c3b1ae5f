_target_: rled.algos.residual.boosting.Residual1
n_trees: 30
step_size: 1.0 # step i is step_size / (i+1)^step_decay
step_decay: 1.0
margin: 1.0 # or a matrix with a row for each action of the expert
max_depth: auto # null grows trees in full; so does auto, but for depth 6 on over 10,000 continuous rows
tree: compiled # or sklearn, the reference
expert_weight: 1.0 # lambda
next_state_gradient: true
