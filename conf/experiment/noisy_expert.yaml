# @package _global_
# The paper's method on the Highway, taught by an expert who slips in one step of five.
defaults:
  - override /env: highway
  - override /algo: residual2

dataset:
  expert_noise: 0.2
  random_trajectories: 50
