_target_: rled.algos.apprenticeship.projection.ProjectionMethod
rounds: 500 # at most
tolerance: 1.0e-4 # distance to the expert's features, per step, at which to stop
min_count: 1 # without the true dynamics: a state and action seen this often count as known
use_log: true # without the true dynamics: false counts the demonstrations alone
complete_tails: true # let the steps after a cut look like those before it
delta: 0.05 # the reported guarantee holds with the chance 1 - delta
