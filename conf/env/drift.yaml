_target_: rled.envs.finite.everyday.Drift
gamma: 0.95
