import numpy as np
import pytest

from rled.data.records import Demonstrations
from rled.data.schema import Column, Schema
from rled.explain.insight import Insight


@pytest.mark.parametrize("finite", [True, False])
def test_a_known_rule_is_recovered(finite):
    rng = np.random.default_rng(0)
    schema = Schema((Column("noise"), Column("age"), Column("tier", ("gold", "iron", "tin"))), ("no", "yes"), finite)
    log = Demonstrations(states=rng.integers(3, size=(3000, 3)) * [1, 20, 1], actions=rng.random(3000) < 0.1)

    def act(states, allowed):
        return ((states[:, 1] > 20) & (states[:, 2] == 1)).astype(int)

    insight = Insight.of(act, schema, log.take(np.arange(100)), log, rng)
    assert insight.expert_agreement == (act(log.states, None) == log.actions)[:100].mean()
    assert insight.importance[-1] == ("noise", 0)
    assert insight.surrogate.fidelity == 1
    (leaf,) = insight.surrogate.leaves(np.array([[0, 40, 1.0]]))
    assert set(insight.surrogate.rule(leaf).split(", ")) == {"age > 20", "tier is iron"}
    assert {(each.usual, each.chosen) for each in insight.departures} == {("no", "yes")}
    assert sum(each.support for each in insight.departures) == (act(log.states, None) * log.actions).sum()
