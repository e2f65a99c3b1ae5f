_target_: rled.algos.baselines.apid.APID
features: auto # tabular where states recur, else radial
n_centres: 64 # the most radial features
ridge: 1.0e-6 # lambda_h
max_iterations: 20
expert_weight: 1.0 # lambda
weight_ridge: 1.0e-9 # lambda_w
margin: 1.0 # or a matrix with a row for each action of the expert
solver: auto # an active-set method on small tables, else clarabel, the reference
