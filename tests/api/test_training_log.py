"""`rled.evaluate` knows the log that trained a policy after it was rounded, re-sorted or saved again."""

import numpy as np
import pandas as pd
import pytest

import rled
from tests.tables import corridor

N_ROWS = 400


def offers(seed, customers_seed=0):
    people = np.random.default_rng(customers_seed)
    customers = {
        "spend": people.lognormal(5, 1, N_ROWS),
        "score": np.where(people.random(N_ROWS) < 0.1, np.nan, people.normal(size=N_ROWS)),
        "region": people.choice(["north", "south", "west"], N_ROWS),
    }
    rng = np.random.default_rng([seed, 1])
    return pd.DataFrame(customers).assign(action=rng.choice(["call", "wait"], N_ROWS), reward=rng.normal(size=N_ROWS))


def clicks(seed):
    log = offers(seed, seed)[["region", "action", "reward"]]
    return log.assign(reward=(log.reward > 0.5).astype(int))


def is_known(policy, log):
    return any("trained the policy" in warning for warning in rled.evaluate(policy, log=log).warnings)


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "offers.rled"
    rled.fit(log=offers(0), algo="constant").save(path)
    return rled.load(path)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_most_of_the_log_rounded_sorted_and_saved_again(policy, suffix, tmp_path):
    log = offers(0).head(300).round({"spend": 1, "reward": 2}).sort_values("region", ascending=False).iloc[:, ::-1]
    path = tmp_path / f"log.{suffix}"
    {"csv": log.to_csv, "xlsx": log.to_excel, "parquet": log.to_parquet}[suffix](path, index=False)
    assert is_known(policy, path)


def test_fresh_rows_are_told_from_a_log_that_has_grown(policy):
    assert is_known(policy, pd.concat([offers(0).round(2), offers(1, customers_seed=1)]))
    assert not is_known(policy, offers(1, customers_seed=1))
    assert not is_known(policy, offers(1))


def test_a_sorted_log_of_few_states_and_binary_rewards():
    policy = rled.fit(log=clicks(0), algo="constant")
    assert is_known(policy, clicks(0).sort_values(["reward", "region"]))
    assert not is_known(policy, clicks(1))


def test_episodes_relabelled_and_in_another_order():
    log = pd.DataFrame(corridor(seed=0))
    policy = rled.fit(log=log, algo="lspi", gamma=0.9)
    assert is_known(policy, log.assign(episode=1000 - log.episode).sort_values("episode", kind="stable"))
    assert not is_known(policy, pd.DataFrame(corridor(seed=1)))
