_target_: rled.envs.finite.driving.Driving
gamma: 0.9
