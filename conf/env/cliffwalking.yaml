_target_: rled.envs.toy_text.ToyText
id: CliffWalking-v1
gamma: 0.99
