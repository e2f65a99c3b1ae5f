_target_: rled.envs.everyday.Field
gamma: 0.95
