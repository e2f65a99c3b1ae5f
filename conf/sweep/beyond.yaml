# What the paper's experiments leave out: longer logs on its Highway, and the default learner on both of its tasks.
grids:
  highway_random:
    - env=highway
    - algo=residual1,residual2,apid,classif,lspi
    - dataset.random_trajectories=50,100,300,1000
    - n_datasets=200
  garnet_guided:
    - env=garnet
    - &learners algo=guided,residual1,residual2,residual_tuned,apid,classif
    - dataset.expert_horizon=5,50
    - n_datasets=1
  highway_guided:
    - env=highway
    - *learners
    - dataset.expert_horizon=20,50
    - dataset.random_trajectories=50
    - n_datasets=500
figures:
  highway_random: {grid: highway_random, x: random_trajectories, scale: log, title: "Highway, expert trajectories of 50 steps"}
