grids:
  highway_expert:
    - env=highway
    - algo=residual1,residual2,apid,classif,lspi
    - dataset.expert_horizon=5,10,20,35,50
    - dataset.random_trajectories=50
figures:
  fig3a: {grid: highway_expert, x: expert_horizon, metric: loss, title: "Highway, 50 random trajectories"}
  fig3b: {grid: highway_expert, x: expert_horizon, metric: std, title: "Highway, 50 random trajectories"}
