_target_: rled.envs.everyday.Seats
gamma: 0.95
