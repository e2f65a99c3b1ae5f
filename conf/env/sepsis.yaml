_target_: rled.envs.finite.sepsis.Sepsis
