# The best of sweep=tuning, for states that recur.
_target_: rled.algos.baselines.fqi.FQI
min_leaf: 1
n_sweeps: 3
