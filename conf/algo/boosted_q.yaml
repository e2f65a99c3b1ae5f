_target_: rled.algos.boosted_q.BoostedQ
n_backups: 30
trees_a_backup: 5
n_leaves: 24
learning_rate: 0.2
min_leaf: 10
expert_weight: 1.0 # λ; 0 ignores the demonstrations
margin: 0.5 # in standard deviations of the Bellman error
