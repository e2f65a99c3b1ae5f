_target_: rled.envs.npz.NpzFile
path: null # the .npz file that holds the MDP
gamma: 0.99
