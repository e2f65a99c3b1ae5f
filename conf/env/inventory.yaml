_target_: rled.envs.everyday.Inventory
gamma: 0.95
