_target_: rled.envs.highway.Highway
gamma: 0.99
