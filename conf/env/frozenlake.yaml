_target_: rled.envs.finite.toy_text.ToyText
id: FrozenLake-v1
gamma: 0.99
