_target_: rled.envs.finite.everyday.Machine
gamma: 0.95
