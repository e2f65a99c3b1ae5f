_target_: rled.algos.clone.Clone
n_trees: 100
n_folds: 5
