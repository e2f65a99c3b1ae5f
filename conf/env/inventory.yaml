_target_: rled.envs.finite.everyday.Inventory
gamma: 0.95
