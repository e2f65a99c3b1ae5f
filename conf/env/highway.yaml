_target_: rled.envs.finite.highway.Highway
gamma: 0.99
