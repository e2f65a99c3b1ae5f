_target_: rled.envs.finite.everyday.Clinic
gamma: 0.95
