"""`rled.fit` and the policy that it returns."""

import numpy as np
import pandas as pd
import pytest

import rled
from rled.algos.baselines.lspi import LSPI
from tests.tables import corridor

LOG = pd.DataFrame(corridor())
DEMOS = pd.DataFrame({"room": [0, 1, 2, 3, 4], "action": "right"})
LEARNERS = ["guided", "residual1", "residual2", "classif", "apid", "lspi", "clone", "fqi"]


def mixed_tables(n_rows=400):
    """One-step episodes, in which "up" pays where x is positive in the north, or negative in the south."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=n_rows), "site": rng.choice(["north", "south"], n_rows)})
    best = np.where((frame.x > 0) == (frame.site == "north"), "up", "down")
    log = frame.assign(action=rng.choice(["up", "down"], n_rows), episode=range(n_rows), terminated=True)
    return frame.assign(action=best)[:60], log.assign(reward=(log.action == best) * 1.0), best


@pytest.mark.parametrize("algo", LEARNERS)
def test_each_learner_takes_mixed_states_and_survives_the_file(tmp_path, algo):
    demos, log, best = mixed_tables()
    policy = rled.fit(demos, log, algo=algo, output=tmp_path / "policy.rled")
    assert (policy.predict(log) == best).mean() > 0.8
    np.testing.assert_array_equal(rled.load(tmp_path / "policy.rled").scores(log), policy.scores(log))


@pytest.mark.parametrize("algo", ["guided", "residual1", "residual2"])
@pytest.mark.parametrize("absent", ["demos", "log"])
def test_either_table_may_be_absent(algo, absent):
    demos, log, best = mixed_tables()
    policy = rled.fit(**{"demos": demos, "log": log, absent: None}, algo=algo)
    assert (policy.predict(log) == best).mean() > 0.8


def test_the_same_tables_and_seed_give_the_same_file(tmp_path):
    for name, log in [("a", LOG), ("b", LOG.sample(frac=1, random_state=0))]:
        rled.fit(DEMOS, log, seed=3, output=tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("algo", ["lspi", "apid", "fqi", "guided"])
def test_a_forbidden_action_is_not_counted_on(algo):
    """From "hall", "door" leads to a vault whose "rob" would pay, but is no longer allowed after the door."""
    rows = [
        ("hall", "door", 0, "vault", "door|rest", "rest"),
        ("hall", "rest", 1, "hall", "door|rest", "door|rest"),
        ("vault", "rest", 0, "vault", "rest", "rest"),
        ("vault", "rob", 50, "hall", "rob|rest", "door|rest"),
    ]
    names = ["at", "action", "reward", "next_at", "allowed_actions", "next_allowed_actions"]
    policy = rled.fit(log=pd.DataFrame(rows * 30, columns=names), algo=algo, gamma=0.9)
    asked = pd.DataFrame({"at": ["hall", "vault", "vault"], "allowed_actions": ["door|rest", "rob|rest", "rest"]})
    assert policy.predict(asked).tolist() == ["rest", "rob", "rest"]


@pytest.fixture(scope="module")
def cloned():
    demos = {"size": [1, 1, 9, 9] * 5, "kind": ["a", "b", "a", "b"] * 5, "action": [10, 20, 30, 30] * 5}
    return rled.fit(demos, algo="clone", quiet=True)


def test_predict_matches_columns_by_name(cloned):
    assert cloned.predict(pd.DataFrame({"other": 0, "Kind": ["B", "a"], "size": [1, 9]})).tolist() == [20, 30]
    assert cloned.predict([[1, "a"], [1, "b"]]).tolist() == [10, 20]
    assert cloned.act({"kind": "b", "size": 1}) == cloned.act((1, "b")) == 20
    assert cloned.act((1, "b"), allowed=[10]) == cloned.act((1, "b"), allowed="10") == 10
    with pytest.raises(rled.RledError, match="no column 'kind'"):
        cloned.predict({"size": [1]})


def test_an_unseen_category_gets_a_warning_and_an_action(cloned):
    with pytest.warns(UserWarning, match="'kind' holds categories that the policy has not seen \\('z'\\)"):
        assert cloned.predict({"size": [9], "kind": ["z"]}).tolist() == [30]


def test_a_bad_row_keeps_its_place(cloned):
    states = {"size": [1, "big", 9], "kind": ["a"] * 3}
    with pytest.raises(rled.RledError, match="row 1, column 'size'"):
        cloned.predict(states)
    with pytest.warns(UserWarning, match="1 row not used"):
        assert cloned.predict(states, drop_invalid=True).tolist() == [10, None, 30]


def test_a_learner_may_be_an_object_or_a_yaml_file(tmp_path):
    (tmp_path / "mine.yaml").write_text("_target_: rled.algos.baselines.lspi.LSPI\n")
    for algo, name in [(LSPI(), "LSPI"), (tmp_path / "mine.yaml", "mine")]:
        policy = rled.fit(log=LOG, algo=algo)
        assert (policy.algo, set(policy.predict(DEMOS))) == (name, {"right"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"log": None}, "give a table"),
        ({"algo": "residul2"}, "did you mean 'residual2'"),
        ({"algo": "residual2", "settings": {"n_tree": 3}}, "did you mean 'algo.n_trees'"),
        ({"algo": "clone"}, "clone needs demonstrations: pass them with --demos"),
        ({"algo": "mwal", "demos": DEMOS}, "--more-is-better"),
        ({"algo": "lspi", "more_is_better": "room"}, "lspi does not use"),
        ({"gamma": 1.5}, "gamma must be"),
        ({"gamma": 1, "log": LOG.assign(terminated=False)}, "gamma=1 needs episodes that end"),
        ({"seed": -1}, "seed must be"),
        ({"rewards": "reward"}, "did you mean 'reward'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(rled.RledError, match=message):
        rled.fit(**{"log": LOG} | arguments)
