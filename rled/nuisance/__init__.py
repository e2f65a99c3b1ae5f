"""What is estimated from a table on the way to a policy or a value. Learners and estimators share these."""
