_target_: rled.envs.everyday.Drift
gamma: 0.95
