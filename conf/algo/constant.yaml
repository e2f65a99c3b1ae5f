_target_: rled.algos.baselines.constant.Constant
