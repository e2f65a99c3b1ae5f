_target_: rled.algos.baselines.clone.RCAL
penalty: 0.05 # λ, on the implied reward; 0 is plain cloning
n_steps: 1200
n_networks: 3
