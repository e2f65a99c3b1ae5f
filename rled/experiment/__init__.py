"""The pipeline: from Hydra's overrides to a plan, through workers into a store, and on to a summary."""
