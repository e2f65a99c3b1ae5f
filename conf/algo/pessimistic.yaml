_target_: rled.algos.baselines.pessimistic.Pessimistic
penalty: 0.3 # a pair seen n times loses penalty * sd(reward) / sqrt(n + 1)
