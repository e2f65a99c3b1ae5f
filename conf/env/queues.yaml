_target_: rled.envs.finite.everyday.Queues
gamma: 0.95
