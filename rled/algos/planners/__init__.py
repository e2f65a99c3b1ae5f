"""Learners that fit a model of the task and plan in it: on counts where states recur, else on a smooth one."""
