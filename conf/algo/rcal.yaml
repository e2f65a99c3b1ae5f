_target_: rled.algos.baselines.clone.RCAL
penalty: 0.5 # λ, on the implied reward; 0 is plain cloning
n_steps: 600
n_networks: 3
