import numpy as np

from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.nuisance.rule_trees import fit_rules

SCHEMA = Schema.numeric(["x", "y"], ["a", "b"])
STATES = np.random.default_rng(0).integers(10, size=(2000, 2)).astype(float)


def rules_for(lead, depth, states=STATES):
    rows = Decisions(states=states, actions=np.zeros(len(states)))
    return fit_rules(lambda states: np.outer(lead(*states.T), [0, 1]), SCHEMA, rows, depth, np.random.default_rng(0))


def test_the_question_is_the_one_with_most_at_stake_and_not_the_one_that_agrees_most():
    rules = rules_for(lambda x, y: np.where(y == 9, -50, np.where(x > 4, 2, -1)), 1)
    assert rules.lines(SCHEMA) == ["if y <= 8 or missing:", "    b", "else:", "    a"]


def test_two_levels_are_searched_together():
    rules = rules_for(lambda x, y: np.where((x > 4) == (y > 4), 1, -1), 2)
    assert (rules(STATES).argmax(axis=1) == ((STATES[:, 0] > 4) == (STATES[:, 1] > 4))).all()


def test_gaps_go_where_they_belong():
    states = np.where(STATES == 0, np.nan, STATES)
    assert rules_for(lambda x, y: np.where(x > 2, 1, -1), 1, states).lines(SCHEMA)[0] == "if x <= 2 or missing:"
