_target_: rled.envs.driving.Driving
gamma: 0.9
