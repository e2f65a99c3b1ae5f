_target_: rled.envs.finite.subscriptions.Subscriptions
gamma: 0.99
