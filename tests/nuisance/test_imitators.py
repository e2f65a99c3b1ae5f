import numpy as np

from rled.nuisance.imitators import imitate
from rled.plugin import Demonstrations, Schema

SCHEMA = Schema.numeric(["x", "y"], [0, 1], finite=False)


def test_the_teacher_is_taken_to_act_as_the_log_does_except_where_it_was_seen_not_to():
    """The log's rule is a chequerboard, with noise. The teacher was seen in one square alone, and differs there."""
    rng = np.random.default_rng(0)
    states = rng.uniform(-1, 1, (3000, 2))
    rule = states.prod(axis=1) > 0
    log = Demonstrations(states=states, actions=rule ^ (rng.random(3000) < 0.1))
    is_corner = (states > 0.6).all(axis=1)
    seen = np.flatnonzero((states > 0).all(axis=1))[:200]
    imitators = imitate(SCHEMA, log, Demonstrations(states=states[seen], actions=~is_corner[seen]), rng)
    assert (imitators.behaviour(states).argmax(axis=1) == rule).mean() > 0.95
    taught = imitators.teacher(states).argmax(axis=1)
    assert taught[is_corner].mean() < 0.15
    assert taught[(states < 0).all(axis=1)].mean() > 0.9
