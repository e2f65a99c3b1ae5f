# Twelve settings for each rival, on the same development tasks and data sets. scripts/tune_rivals.py ranks them.
grids:
  apid:
    - &tasks env=garnet,highway,maze,inventory,queues,servers,tickets,drift,clinic
    - &demonstrations dataset.expert_horizon=10
    - &log dataset.random_trajectories=200
    - &seed seed=1
    - &mdps n_envs=5
    - &datasets n_datasets=1
    - algo=apid
    - algo.ridge=1e-6,1e-9
    - algo.weight_ridge=1e-6,1e-9,1e-11
    - algo.max_iterations=5,20
  lspi: [*tasks, *demonstrations, *log, *seed, *mdps, *datasets, algo=lspi,
         "algo.ridge=1e-3,1e-4,1e-5,1e-6,1e-7,1e-9", "algo.max_iterations=5,20"]
  boosted: [*tasks, *demonstrations, *log, *seed, *mdps, *datasets, "algo=residual1,residual2,classif",
            "algo.n_trees=30,300", "algo.step_decay=1.0,0.5", "algo.max_depth=auto,12,6"]
  residual_tuned: [*tasks, *demonstrations, *log, *seed, *mdps, *datasets, algo=residual_tuned,
                   "algo.reward_scale=0.3,1.0,3.0", "algo.step_decay=0.25,0.5", "algo.next_state_gradient=false,true"]
  pessimistic: [*tasks, *demonstrations, *log, *seed, *mdps, *datasets, algo=pessimistic,
                "algo.penalty=0.0,0.03,0.1,0.2,0.3,0.5,0.7,1.0,1.5,2.0,3.0,10.0"]
  spibb: [*tasks, *demonstrations, *log, *seed, *mdps, *datasets, algo=spibb,
          "algo.min_count=1,2,5", "algo.rare_pairs=equal,at_most", "algo.expert_weight=1.0,100.0"]
  fqi: [*tasks, *demonstrations, *log, *seed, *mdps, *datasets, algo=fqi,
        "algo.min_leaf=1,2,5", "algo.n_rounds=3,10", "algo.n_sweeps=3,10"]
