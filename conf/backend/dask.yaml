_target_: rled.experiment.dask_backend.Dask
address: null # a running scheduler; null starts n_jobs workers on the loopback address
timeout: 5 # seconds to reach the scheduler
patience: 60 # seconds to wait for a worker when there is none, or for a scheduler that has gone silent
