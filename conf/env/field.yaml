_target_: rled.envs.finite.everyday.Field
gamma: 0.95
