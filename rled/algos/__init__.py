"""Learners: one module each, built from its file in conf/algo, with the parts that they share beside them."""
