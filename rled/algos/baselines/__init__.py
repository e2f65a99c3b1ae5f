"""The learners that the papers and the default learner are measured against."""
