grids:
  garnet_random:
    - env=garnet
    - algo=residual1,residual2,apid,classif,lspi
    - dataset.expert_horizon=50
    - dataset.random_trajectories=50,100,300,500,1000
figures:
  fig1b: {grid: garnet_random, x: random_trajectories, metric: loss, scale: log, title: "Garnets, expert trajectories of 50 steps"}
  fig2b: {grid: garnet_random, x: random_trajectories, metric: std, title: "Garnets, expert trajectories of 50 steps"}
