_target_: rled.envs.everyday.Clinic
gamma: 0.95
