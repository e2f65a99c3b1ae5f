_target_: rled.algos.effects.Effects
n_rounds: 2 # of policy improvement, where there are several decisions
