"""What learners are fed: the schema, transitions and demonstrations, and the tables they are read from."""
