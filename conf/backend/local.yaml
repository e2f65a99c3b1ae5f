_target_: rled.experiment.backends.Local
