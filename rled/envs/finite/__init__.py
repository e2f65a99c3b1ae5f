"""Tasks whose tables are known, so that a policy is scored exactly."""
