_target_: rled.algos.apprenticeship.mwal.MWAL
rounds: 500 # T
min_count: 1 # a state and action seen this often count as known
use_log: true # false counts the demonstrations alone, as in the paper
complete_tails: true # let the steps after a cut look like those before it
delta: 0.05 # the reported guarantee holds with the chance 1 - delta
