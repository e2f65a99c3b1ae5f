# Every learner on every environment that it applies to, with a clean and a noisy expert and a random and a narrow log.
grids:
  drawn_tasks:
    - env=garnet,maze,inventory,queues,servers,tickets,drift,clinic,machine,battery,cart,seats,field
    - &finite algo=guided,clone,classif,residual1,residual2,residual_tuned,apid,lspi,fqi,pessimistic
    - &experts dataset.expert_noise=0.0,0.2
    - &logs dataset.behaviour=random,epsilon_greedy
    - &narrow dataset.epsilon=0.1
    - &demonstrations dataset.expert_horizon=10
    - &episodes dataset.random_trajectories=50
    - &steps dataset.random_horizon=20
    - n_envs=4
    - n_datasets=1
  fixed_tasks:
    - env=highway,driving,frozenlake,frozenlake8x8,cliffwalking,taxi,sepsis
    - *finite
    - *experts
    - *logs
    - *narrow
    - *demonstrations
    - *episodes
    - *steps
    - n_datasets=4
  apprentices_drawn:
    - env=garnet
    - &apprentices algo=mwal,mwal_known,lpal,projection
    - *experts
    - *logs
    - *narrow
    - *demonstrations
    - *episodes
    - *steps
    - n_envs=4
    - n_datasets=1
  apprentices_fixed:
    - env=highway,driving,frozenlake,frozenlake8x8,cliffwalking,taxi
    - *apprentices
    - *experts
    - *logs
    - *narrow
    - *demonstrations
    - *episodes
    - *steps
    - n_datasets=4
  control:
    - env=cartpole,acrobot,mountaincar
    - algo=guided,clone,classif,residual1,residual2,residual_tuned,apid,lspi,fqi
    - *experts
    - *logs
    - *narrow
    - dataset.expert_trajectories=1
    - dataset.expert_horizon=100
    - dataset.random_trajectories=25
    - dataset.random_horizon=200
    - n_datasets=3
