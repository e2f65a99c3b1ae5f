# The ladder of teachers, on a short and a long log. lspi and fitted_q never read the demonstrations.
grids:
  short_log:
    - &tasks env=machine,seats,field
    - &learners algo=guided,residual1,residual2,apid,classif,lspi
    - &ladder dataset.teacher=flawless,slipping,short_sighted,biased,useless
    - &shown dataset.expert_horizon=20
    - dataset.random_trajectories=200
    - n_envs=1
    - n_datasets=5
  long_log: [*tasks, *learners, *ladder, *shown, dataset.random_trajectories=2000, n_envs=1, n_datasets=2]
  tables:
    - env=coupled
    - algo=guided,residual2,classif,fitted_q
    - *ladder
    - *shown
    - dataset.random_trajectories=400
    - dataset.random_horizon=12
    - env.episodes=400
    - n_envs=4
    - n_datasets=1
figures:
  short_log: {grid: short_log, x: dataset.teacher, title: "1,000 rows:"}
  long_log: {grid: long_log, x: dataset.teacher, title: "10,000 rows:"}
  tables: {grid: tables, x: dataset.teacher, title: "Coupled tables"}
