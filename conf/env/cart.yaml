_target_: rled.envs.everyday.Cart
gamma: 0.95
