# The apprentices beside cloning, as demonstrations grow and as the expert gets noisier.
grids:
  highway_demonstrations:
    - env=highway
    - &learners algo=mwal,mwal_known,lpal,projection,clone
    - &more dataset.expert_trajectories=1,2,5,10,20
    - &log dataset.random_trajectories=2000
    - n_datasets=10
  highway_noise:
    - env=highway
    - *learners
    - &noisier dataset.expert_noise=0.0,0.1,0.25,0.5,0.75
    - *log
    - n_datasets=10
  garnet_demonstrations: [env=garnet, *learners, *more, *log, n_envs=20, n_datasets=1]
  garnet_noise: [env=garnet, *learners, *noisier, *log, n_envs=20, n_datasets=1]
  highway_ample:
    - env=highway
    - algo=mwal,mwal_known,lpal,projection
    - dataset.expert_trajectories=20
    - dataset.expert_horizon=500
    - dataset.random_trajectories=8000
    - n_datasets=10
figures:
  highway_demonstrations: {grid: highway_demonstrations, x: expert_trajectories, title: "Highway, an optimal expert"}
  highway_noise: {grid: highway_noise, x: expert_noise, title: "Highway, 5 expert trajectories"}
  garnet_demonstrations: {grid: garnet_demonstrations, x: expert_trajectories, title: "Garnets, an optimal expert"}
  garnet_noise: {grid: garnet_noise, x: expert_noise, title: "Garnets, 5 expert trajectories"}
