"""Policies, the score functions inside them, and the file that they are saved in."""
