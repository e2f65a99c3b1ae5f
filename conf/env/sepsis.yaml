_target_: rled.envs.sepsis.Sepsis
