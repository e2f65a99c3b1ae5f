"""The benchmarks' references do the same work as the package, and their table tells a miss."""

import numpy as np
import pytest

from rled.algos.base import fit_declared
from rled.algos.baselines.apid import APID
from rled.algos.residual.boosting import Classif, Residual1, Residual2
from rled.envs.finite.garnet import Garnet
from scripts.bench import reference, table
from scripts.bench.measuring import cost_of, ratio
from tests.support import task_and_problem


class SameTies:
    """Stands in for a generator, so that both loops break each tie alike."""

    def __init__(self):
        self.random, self.integers = np.random.default_rng(0).random, np.random.default_rng(1).integers


@pytest.mark.parametrize("learner", [Classif(), Residual1(), Residual2()], ids=lambda learner: type(learner).__name__)
def test_the_plain_loop_takes_the_same_first_step(learner, monkeypatch):
    """Later steps also depend on cells without weight, whose label goes by the trees' ties."""
    monkeypatch.setattr(reference, "_N_TREES", 1)
    _, problem = task_and_problem(Garnet(side=2), random_trajectories=200)
    learners = type(learner)(n_trees=1), reference.PlainBoosting(type(learner).__name__.lower())
    shown = problem.demonstrations
    ours, plain = (fit_declared(each, problem, SameTies()).policy.scores(shown.states) for each in learners)
    np.testing.assert_array_equal(np.choose(shown.actions, ours.T), np.choose(shown.actions, plain.T))
    assert isinstance(learner, Classif) or (ours == plain).all()


def test_the_plain_programme_has_the_same_optimum():
    _, problem = task_and_problem(Garnet(side=3))
    projection, _ = APID().project(problem, np.random.default_rng(0))
    policy = np.arange(len(projection.situations.states)) % 5
    programme = reference.Programme(APID(), problem, projection, policy)
    found = programme.criterion(APID().evaluator(problem, projection)(policy))
    assert found == pytest.approx(programme.criterion(programme.solve()), abs=1e-7)


def test_the_table_replaces_only_itself_and_tells_a_miss(tmp_path):
    rows = [ratio("Ours", "theirs", [4, 6, 20], [2, 2, 2], at_least=target) for target in (3, 3.1)]
    table.write_results(tmp_path / "results.json", {"one": table.Result(rows, "a machine", None, 0.0, 60.0)})
    page = tmp_path / "page.md"
    page.write_text(f"before\n{table.START}\nstale\n{table.END}\nafter\n")
    table.replace_table(page, table.markdown(table.read_results(tmp_path / "results.json")))
    lines = page.read_text(encoding="utf-8").splitlines()
    assert (lines[0], lines[-1], "stale" in lines) == ("before", "after", False)
    assert lines[4] == "| `one` | Ours | theirs | 3× (2 to 10) | ≥ 3: met | 6 s / 2 s |"
    assert "≥ 3.1: **missed**" in lines[5]


def test_a_commands_peak_memory_is_its_own():
    small, large = (cost_of("-c", f"b'x' * {size}").gigabytes for size in (1, 200_000_000))
    assert small < 0.05
    assert large - small == pytest.approx(0.2, abs=0.02)
