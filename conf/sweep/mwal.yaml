# The apprentices beside cloning on the Highway, as demonstrations grow and as the expert gets noisier.
grids:
  mwal_demonstrations:
    - env=highway
    - algo=mwal,mwal_known,lpal,projection,clone
    - dataset.expert_trajectories=1,2,5,10,20
    - dataset.random_trajectories=2000
    - n_datasets=20
  mwal_noise:
    - env=highway
    - algo=mwal,mwal_known,lpal,projection,clone
    - dataset.expert_noise=0.0,0.1,0.25,0.5,0.75
    - dataset.random_trajectories=2000
    - n_datasets=20
  mwal_ample:
    - env=highway
    - algo=mwal,mwal_known,lpal,projection
    - dataset.expert_trajectories=20
    - dataset.expert_horizon=500
    - dataset.random_trajectories=8000
    - n_datasets=20
figures:
  demonstrations: {grid: mwal_demonstrations, x: expert_trajectories, title: "Highway, an optimal expert"}
  noise: {grid: mwal_noise, x: expert_noise, title: "Highway, 5 expert trajectories"}
