_target_: rled.envs.toy_text.ToyText
id: FrozenLake-v1
gamma: 0.99
