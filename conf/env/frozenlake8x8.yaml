_target_: rled.envs.finite.toy_text.ToyText
id: FrozenLake8x8-v1
gamma: 0.99
