_target_: rled.algos.apprenticeship.mwal.KnownMWAL
rounds: 500 # T
complete_tails: true # let the steps after a cut look like those before it
delta: 0.05 # the reported guarantee holds with the chance 1 - delta
