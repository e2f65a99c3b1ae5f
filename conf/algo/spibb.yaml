_target_: rled.algos.baselines.spibb.SPIBB
min_count: 1 # N_wedge: a pair seen less often follows the baseline
rare_pairs: at_most # or equal: their probability, against the baseline's
expert_weight: 100.0 # rows of the log that a demonstration counts for in the baseline
