_target_: rled.envs.finite.everyday.Cart
gamma: 0.95
