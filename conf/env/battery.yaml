_target_: rled.envs.finite.everyday.Battery
gamma: 0.95
