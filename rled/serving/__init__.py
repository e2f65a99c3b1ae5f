"""A fitted policy at work: deciding rows of a table, explaining them, and playing in an environment."""
