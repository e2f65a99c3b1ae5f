_target_: rled.envs.finite.toy_text.ToyText
id: Taxi-v4
gamma: 0.99
