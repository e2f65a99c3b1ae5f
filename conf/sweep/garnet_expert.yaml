grids:
  garnet_expert:
    - env=garnet
    - algo=residual1,residual2,apid,classif,lspi
    - dataset.expert_horizon=5,10,20,35,50
    - dataset.random_trajectories=300
figures:
  fig1a: {grid: garnet_expert, x: expert_horizon, metric: loss, title: "Garnets, 300 random trajectories"}
  fig2a: {grid: garnet_expert, x: expert_horizon, metric: std, title: "Garnets, 300 random trajectories"}
