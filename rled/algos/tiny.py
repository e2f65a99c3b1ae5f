"""The smallest problem that takes a learner through all of its compiled code."""

import numpy as np

from rled.algos.base import Problem
from rled.data.records import Demonstrations, Transitions
from rled.data.schema import Schema


def tiny_problem() -> Problem:
    states, actions = np.array([[0.0], [1.0]]), np.array([0, 1])
    log = Transitions(states=states, actions=actions, rewards=np.ones(2), next_states=states, terminated=actions < 0)
    return Problem(Schema.numeric(["x"], range(2)), 0.5, Demonstrations(states=states, actions=actions), log)
