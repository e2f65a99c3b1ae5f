_target_: rled.envs.subscriptions.Subscriptions
gamma: 0.99
