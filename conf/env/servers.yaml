_target_: rled.envs.finite.everyday.Servers
gamma: 0.95
