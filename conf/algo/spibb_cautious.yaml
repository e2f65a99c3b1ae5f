# spibb with an N_wedge of the size that its paper uses.
_target_: rled.algos.baselines.spibb.SPIBB
min_count: 5
rare_pairs: at_most
expert_weight: 100.0
