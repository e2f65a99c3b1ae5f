_target_: rled.envs.everyday.Tickets
gamma: 0.95
