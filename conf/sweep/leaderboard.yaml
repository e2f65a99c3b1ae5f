# A grid is named group/part, and the cells of a group are ranked together. Each cell has 20 data sets, or 5 on
# the simulators that others built, where its sizes are the environment's `sample_size`.
grids:
  Finite tasks that shaped guided/drawn:
    - env=garnet,maze,inventory,queues
    - &finite algo=guided,boosted_q,constant,clone,clone_all,classif,residual1,residual2,residual_tuned,apid,lspi,fqi_tuned,pessimistic,spibb,spibb_cautious
    - &shown dataset.expert_horizon=10
    - &episodes dataset.random_trajectories=50
    - &steps dataset.random_horizon=20
    - &seed seed=1000
    - &mdps n_envs=20
    - &once n_datasets=1
  Finite tasks that shaped guided/fixed:
    [env=highway, *finite, *shown, *episodes, *steps, *seed, &often n_datasets=20]
  Finite tasks that shaped guided/narrow log:
    - env=garnet,inventory
    - &noisy dataset.expert_noise=0.2
    - &narrow dataset.behaviour=epsilon_greedy
    - &seldom dataset.epsilon=0.1
    - *finite
    - *shown
    - *episodes
    - *steps
    - *seed
    - *mdps
    - *once
  Finite tasks that did not/random log:
    ["env=machine,battery,cart,seats,field", *finite, *shown, *episodes, *steps, *seed, *mdps, *once]
  Finite tasks that did not/narrow log:
    ["env=battery,field", *noisy, *narrow, *seldom, *finite, *shown, *episodes, *steps, *seed, *mdps, *once]
  Finite tasks that others built/narrow log:
    [env=driving, *noisy, *narrow, *seldom, *finite, *shown, *episodes, *steps, *seed, *often]
  ICU-Sepsis, which others built/the clinicians' log:
    [env=sepsis, "algo=guided,constant,classif,residual2,lspi,pessimistic,spibb,spibb_cautious", dataset.behaviour=own,
     dataset.random_trajectories=1000, dataset.random_horizon=100, *shown, *seed, *often]
  Table tasks, whose kind shaped guided/one decision:
    - env=table
    - env.decisions=1
    - env.episodes=1000
    - &tables algo=guided,effects,boosted_q,constant,clone,clone_all,classif,residual2,residual_tuned,lspi,fqi
    - &own dataset.behaviour=own
    - &rows dataset.expert_trajectories=40
    - &single dataset.expert_horizon=1
    - dataset.random_trajectories=2000
    - &step dataset.random_horizon=1
    - *seed
    - *mdps
    - *once
  Table tasks, whose kind shaped guided/five decisions:
    [env=table, env.decisions=5, env.episodes=400, *tables, *own, dataset.expert_trajectories=8, dataset.expert_horizon=5,
     dataset.random_trajectories=400, dataset.random_horizon=5, *seed, *mdps, *once]
  Real covariates, which did not/one decision:
    [env=classification, "env.name=digits,breast_cancer", *tables, *own, *rows, *single, dataset.random_trajectories=500,
     *step, *seed, *mdps, *once]
  Control tasks that others built/random log:
    - env=cartpole,mountaincar
    - env.episodes=10
    - algo=guided,boosted_q,clone,network,rcal,classif,residual2,apid,lspi,fqi
    - dataset.expert_trajectories=1
    - dataset.expert_horizon=100
    - dataset.random_trajectories=25
    - dataset.random_horizon=200
    - *seed
    - *often
  Simulators that others built, for development/flappy_bird:
    - env=flappy_bird
    - &outside algo=guided,clone,residual2,fitted_q,fqi
    - dataset.expert_trajectories=2
    - dataset.expert_horizon=250
    - dataset.random_trajectories=150
    - dataset.random_horizon=250
    - *own
    - *seed
    - &five n_datasets=5
  Simulators that others built, for development/supply_chain:
    [env=supply_chain, *outside, dataset.expert_trajectories=14, dataset.expert_horizon=30,
     dataset.random_trajectories=334, dataset.random_horizon=30, *own, *seed, *five]
  Simulators that others built, for development/anaesthesia:
    [env=anaesthesia, *outside, dataset.expert_trajectories=2, dataset.expert_horizon=200,
     dataset.random_trajectories=50, dataset.random_horizon=200, *own, *seed, *five]
  Simulators that others built, for development/breakout:
    [env=breakout, *outside, dataset.expert_trajectories=3, dataset.expert_horizon=150,
     dataset.random_trajectories=320, dataset.random_horizon=150, *own, *seed, *five]
  Simulators that others built, for development/reservoir:
    [env=reservoir, *outside, dataset.expert_trajectories=4, dataset.expert_horizon=100,
     dataset.random_trajectories=100, dataset.random_horizon=100, *own, *seed, *five]
  Simulators that others built, held out/knapsack:
    [env=knapsack, *outside, dataset.expert_trajectories=8, dataset.expert_horizon=50,
     dataset.random_trajectories=380, dataset.random_horizon=50, *own, *seed, *five]
  Simulators that others built, held out/building:
    [env=building, *outside, dataset.expert_trajectories=4, dataset.expert_horizon=96,
     dataset.random_trajectories=104, dataset.random_horizon=96, *own, *seed, *five]
  Simulators that others built, held out/fishery:
    [env=fishery, *outside, dataset.expert_trajectories=4, dataset.expert_horizon=100,
     dataset.random_trajectories=135, dataset.random_horizon=100, *own, *seed, *five]
  Simulators that others built, held out/sailing:
    [env=sailing, *outside, dataset.expert_trajectories=2, dataset.expert_horizon=200,
     dataset.random_trajectories=53, dataset.random_horizon=200, *own, *seed, *five]
  Simulators that others built, held out/obstacles:
    [env=obstacles, *outside, dataset.expert_trajectories=25, dataset.expert_horizon=64,
     dataset.random_trajectories=340, dataset.random_horizon=64, *own, *seed, *five]
