_target_: rled.envs.everyday.Queues
gamma: 0.95
