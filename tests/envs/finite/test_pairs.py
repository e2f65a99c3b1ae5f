"""Environments with learners, as a run pairs them."""

import pytest

from rled.run import main
from tests.support import ROOT


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("env=cartpole algo=mwal", "algo=mwal needs reward features, which env=cartpole does not give"),
        ("env=acrobot algo=mwal_known", "needs the true dynamics and reward features"),
        ("env=maze algo=lpal", "needs reward features"),
        ("-m env=highway,mountaincar algo=projection", "env=mountaincar does not give"),
        ("env=taxi dataset.behaviour=own", "no behaviour policy of its own"),
        ("env=cartpole dataset.behaviour=own", "no behaviour policy of its own"),
        ("env=taxi dataset.behaviour=greedy", "did you mean 'epsilon_greedy'"),
        ("env=npz", "add env.path="),
        ("env=npz env.path=absent.npz", "no such file"),
    ],
)
def test_an_inapplicable_pair_is_refused_before_any_work(overrides, message, tmp_path, capsys):
    assert main([*overrides.split(), f"out={tmp_path / 'out'}"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_docs_list_every_environment():
    page = (ROOT / "docs/environments.md").read_text()
    assert [file.stem for file in (ROOT / "conf/env").glob("*.yaml") if f"`{file.stem}`" not in page] == []
