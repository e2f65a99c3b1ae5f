"""One log, prepared once: its units, folds, covariates and models. Every learner and estimate draws on its `Study`."""
