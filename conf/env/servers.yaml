_target_: rled.envs.everyday.Servers
gamma: 0.95
