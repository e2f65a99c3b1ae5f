_target_: rled.algos.baselines.clone.Clone
n_trees: 100
n_folds: 5
