# A corner of the leaderboard, which runs in about a minute.
grids:
  quick:
    - env=garnet,maze
    - algo=guided,clone,classif,residual1,residual2,residual_tuned,apid,lspi,fqi,pessimistic,spibb
    - dataset.expert_noise=0.0,0.2
    - dataset.behaviour=random,epsilon_greedy
    - dataset.epsilon=0.1
    - dataset.expert_horizon=10
    - dataset.random_trajectories=50
    - dataset.random_horizon=20
    - n_envs=2
    - n_datasets=1
