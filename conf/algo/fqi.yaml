_target_: rled.algos.baselines.fqi.FQI
n_trees: 20 # for each action
min_leaf: 2
n_rounds: 10 # times that the trees are grown
n_sweeps: 10 # backups through the leaves after each
max_rows: 100000 # a longer log is sampled
