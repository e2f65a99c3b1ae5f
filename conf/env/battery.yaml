_target_: rled.envs.everyday.Battery
gamma: 0.95
