_target_: rled.algos.mwal.KnownMWAL
rounds: 500 # T
step_scale: 1.0 # multiplies ln(beta); 1 is Algorithm 1
complete_tails: true # let the steps after a cut look like those before it
delta: 0.05 # the reported guarantee holds with the chance 1 - delta
