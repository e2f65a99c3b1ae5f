_target_: rled.envs.finite.everyday.Seats
gamma: 0.95
