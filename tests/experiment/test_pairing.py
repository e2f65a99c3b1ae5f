import numpy as np
import pandas as pd
import pytest

from rled import cli
from tests.experiment.stores import add_run, label


@pytest.fixture
def out(tmp_path):
    """MDPs differ far more than the learners, and apid has twice the loss at 5 steps and half of it at 50."""
    base = np.random.default_rng(0).random((6, 2))
    factors = {("apid", 5): 2, ("apid", 50): 0.5, ("lspi", 5): 1, ("lspi", 50): 1}
    add_run(tmp_path, {label(algo=algo, expert_horizon=size): base * k for (algo, size), k in factors.items()})
    return tmp_path


def versus(out, *sides):
    assert cli.main(["versus", str(out), *sides, "-o", str(out / "versus.csv")]) == 0
    return pd.read_csv(out / "versus.csv")


def test_learners_are_paired_at_each_setting(out):
    table = versus(out, "apid", "algo=lspi")
    assert table[["expert_horizon", "n", "ratio_low", "ratio_high"]].to_numpy().tolist() == [
        [5, 12, 2, 2],
        [50, 12, 0.5, 0.5],
    ]
    assert table["ci_low"][0] > 0 > table["ci_high"][1]


def test_settings_are_paired_for_each_learner(out):
    table = versus(out, "dataset.expert_horizon=5", "expert_horizon=50")
    assert dict(zip(table["algo"], table["ratio"], strict=True)) == {"apid": 4, "lspi": 1}


@pytest.mark.parametrize(
    ("second", "words"), [("lsp", "it has apid, lspi"), ("sead=1", "did you mean 'seed'"), ("apid", "in common")]
)
def test_what_the_store_lacks_is_named(out, capsys, second, words):
    assert cli.main(["versus", str(out), "apid", second]) == 2
    assert words in capsys.readouterr().err
