_target_: rled.envs.finite.everyday.Tickets
gamma: 0.95
