_target_: rled.algos.fitted_q.FittedQ
n_rounds: 4 # each ends with new trees
n_backups: 8 # with the ridge alone, in each round; at most the horizon
n_hinges: 200 # random features of the state
