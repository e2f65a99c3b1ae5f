"""Simulators that others built. Learners are developed on one half, and only scored on the other."""
