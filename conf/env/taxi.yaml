_target_: rled.envs.toy_text.ToyText
id: Taxi-v4
gamma: 0.99
