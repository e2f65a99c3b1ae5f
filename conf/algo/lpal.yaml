_target_: rled.algos.apprenticeship.lpal.LPAL
break_ties: true # among the optima, take the largest sum of features
min_count: 1 # without the true dynamics: a state and action seen this often count as known
use_log: true # without the true dynamics: false counts the demonstrations alone
complete_tails: true # let the steps after a cut look like those before it
delta: 0.05 # the reported guarantee holds with the chance 1 - delta
