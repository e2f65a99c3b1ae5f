_target_: rled.algos.baselines.lspi.LSPI
features: auto # tabular where states recur, else radial
n_centres: 64 # the most radial features
ridge: 1.0e-6 # lambda_h
max_iterations: 20
