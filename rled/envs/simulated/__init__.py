"""Tasks in which a policy is scored by roll-outs."""
