_target_: rled.envs.finite.npz.NpzFile
path: null # the .npz file that holds the MDP
gamma: 0.99
