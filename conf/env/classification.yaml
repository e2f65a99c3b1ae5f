_target_: rled.envs.simulated.classification.Classification
name: digits # or wine, breast_cancer, iris
log_noise: 0.6 # chance of a random action in the environment's own log
