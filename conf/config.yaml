defaults:
  - env: garnet
  - algo: residual2
  - dataset: paper
  - backend: local
  - sweep: null
  - _self_

n_envs: null # MDPs; null takes the environment's default, 100 for garnet and 1 for highway
n_datasets: null # data sets for each MDP; likewise 10 and 100
seed: 0
n_jobs: -1 # workers; -1 is one on each core
out: outputs/runs
keep_fits: false # write each fit's diagnostics and policy to out/fits
