_target_: rled.envs.toy_text.ToyText
id: FrozenLake8x8-v1
gamma: 0.99
