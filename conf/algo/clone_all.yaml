_target_: rled.algos.baselines.clone.CloneAll
n_trees: 100
n_folds: 5
