"""An outside package adds a learner and an environment, each with one class and one YAML file."""

import os

import pandas as pd
import pytest

from tests.support import run_rled

PACKAGE = {
    "__init__.py": "",
    "choice.py": "ACTION = 0\n",
    "parts.py": """
from dataclasses import dataclass
import numpy as np
from outsider.choice import ACTION
from rled.plugin import *

@dataclass(frozen=True)
class Stubborn(Algorithm):
    shift: int = 0
    needs = Need.STATES

    def fit(self, problem, rng):
        scores = np.eye(2)[np.full(len(problem.states), ACTION + self.shift)]
        return Fit(GreedyPolicy(TableScores.of(problem.states, scores)), warnings=("it never looks",))

@dataclass(frozen=True)
class Wrapper(Algorithm):
    inner: Algorithm
    table: object = None
    needs = Need.STATES

    def fit(self, problem, rng):
        if self.table is None:
            return self.inner.fit(problem, rng)
        return Fit(GreedyPolicy(lambda states: np.full((len(states), 2), self.table["score"])))

@dataclass(frozen=True)
class Levers(Environment):
    poor: Probability = 0.25
    n_datasets = 2

    def build(self, rng):
        dynamics = Dynamics(Schema.numeric(["x"], "ab"), np.zeros((1, 1)), np.ones((2, 1)), np.ones(1))
        return FiniteMDP(dynamics, np.array([[self.poor, 1.0]]), 0.9)
""",
    "conf/__init__.py": "",
    "conf/algo/stubborn.yaml": "_target_: outsider.parts.Stubborn\nshift: 0\n",
    "conf/algo/wrapper.yaml": "_target_: outsider.parts.Wrapper\ninner: {_target_: outsider.parts.Stubborn, shift: 0}",
    "conf/env/levers.yaml": "_target_: outsider.parts.Levers\npoor: 0.25\n",
}


@pytest.fixture
def run(tmp_path):
    for name, text in PACKAGE.items():
        (tmp_path / "site/outsider" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site/outsider" / name).write_text(text)
    path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))

    def run(*arguments):
        arguments = ["run", "env=levers", "algo=stubborn", "n_jobs=1", "out=out", *arguments]
        return run_rled(*arguments, cwd=tmp_path, env={"PYTHONPATH": path})

    return run


@pytest.mark.slow
def test_nested_targets_are_built_and_a_plugins_faults_show(run, tmp_path):
    wrapper = ["-cd", "site/outsider/conf", "algo=wrapper"]
    assert run(*wrapper, "-m", "algo.inner.shift=0,1").returncode == 0
    summary = pd.read_csv(tmp_path / "out/summary.csv", keep_default_na=False)
    assert dict(zip(summary["params"], summary["loss"], strict=True)) == {"": 0.75, "algo.inner.shift=1": 0}
    assert "did you mean 'algo.inner.shift'" in run(*wrapper, "algo.inner.shif=1").stderr

    tables = "{_target_:collections.OrderedDict,score:nan},{_target_:collections.OrderedDict}"
    failed = run(*wrapper, "-m", f"algo.table={tables}")
    assert failed.returncode == 1
    assert failed.stderr.count("scores hold NaN") == 2
    assert failed.stderr.count("Traceback") == 1
    assert 'self.table["score"]' in failed.stderr


def test_an_outside_learner_and_environment_run_and_their_edits_are_noticed(run, tmp_path):
    assert run("-cd", "site/outsider/conf", "-m", "env.poor=0.25,0.5").returncode == 0
    summary = pd.read_csv(tmp_path / "out/summary.csv", keep_default_na=False)
    assert summary[["env", "algo", "params", "n"]].to_numpy().tolist() == [
        ["levers", "stubborn", params, 2] for params in ("", "env.poor=0.5")
    ]
    assert summary["loss"].tolist() == pytest.approx([0.75, 0.5])
    assert (tmp_path / "out/warnings.csv").read_text().endswith(",it never looks,2\n")

    (tmp_path / "site/outsider/choice.py").write_text("ACTION = 1  # a helper module, not the class's own\n")
    assert run("hydra.searchpath=[pkg://outsider.conf]").returncode == 0
    assert pd.read_csv(tmp_path / "out/summary.csv")["loss"].tolist() == pytest.approx([0, 0.5])

    refused = run("-cd", "site/outsider/conf", "env.poor=2")
    assert (refused.returncode, refused.stderr) == (2, "error: env.poor=2: expected float <= 1.0 (with env=levers)\n")
