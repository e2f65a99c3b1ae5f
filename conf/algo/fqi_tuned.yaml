# fqi with the best settings of sweep=tuning, for states that recur.
_target_: rled.algos.baselines.fqi.FQI
n_trees: 20
min_leaf: 1
n_rounds: 10
n_sweeps: 3
max_rows: 100000
