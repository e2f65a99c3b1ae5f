"""Whatever is estimated from a table, once each. Learners and estimators share these."""
