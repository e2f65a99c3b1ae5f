_target_: rled.algos.baselines.spibb.SPIBB
min_count: 5 # N_wedge, of the size that its paper uses
