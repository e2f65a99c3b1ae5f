_target_: rled.envs.everyday.Machine
gamma: 0.95
