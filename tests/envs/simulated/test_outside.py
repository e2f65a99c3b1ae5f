"""The simulators that others built. A task is skipped where its package is absent."""

import sys
from importlib.util import find_spec

import numpy as np
import pytest
import yaml

from rled.envs.simulated.outside.development import FlappyBird
from rled.experiment.rollouts import drawing_from, returns_of
from rled.experiment.tasks import make_task
from rled.plugin import Environment, RledError
from rled.workflow.choices import from_yaml
from tests.support import ROOT

NAMES = sorted(file.stem for file in (ROOT / "conf/env").glob("*.yaml") if ".outside." in file.read_text())


def environment_of(name, **settings):
    return from_yaml("env", name, settings, Environment)


@pytest.fixture(params=[*NAMES, "lunarlander"])
def task(request):
    environment = environment_of(request.param, episodes=12)
    package = getattr(environment, "module", "Box2D").partition(".")[0]
    if not find_spec(package):
        pytest.skip(f"{package} is not installed")
    return make_task(environment, 0, 0)


def test_the_teacher_beats_the_logger_who_is_no_worse_than_random_play(task):
    simulator = task.simulator
    logged = returns_of(simulator.play, drawing_from(simulator.behaviour), *task._scoring).plain.mean()
    gap = task.best_return - task.random_return
    assert gap > 0
    assert -0.1 < (logged - task.random_return) / gap < 0.95


def test_an_episode_depends_on_its_seed_and_not_on_those_beside_it(task):
    few, many, other = (
        task.follow(None, count, 25, np.random.default_rng(seed)) for count, seed in ((3, 0), (53, 0), (3, 1))
    )
    for name in ("states", "actions", "rewards", "next_states", "terminated"):
        np.testing.assert_array_equal(getattr(few, name), getattr(many, name)[: len(few)])
    assert not np.array_equal(few.next_states, other.next_states)
    assert np.isfinite(many.states).all()


def test_playing_leaves_the_global_generator_alone(task):
    before = np.random.get_state()  # noqa: NPY002
    task.follow(None, 2, 5, np.random.default_rng(0))
    np.testing.assert_equal(np.random.get_state()[:3], before[:3])  # noqa: NPY002


def test_the_logger_strays_from_its_rule_as_often_as_it_says(task):
    simulator = task.simulator
    log = task.follow(None, 30, 30, np.random.default_rng(0))
    strays = log.actions != simulator.logger(log.states)
    assert 0.1 <= simulator.logger_noise <= 0.2
    assert strays.mean() == pytest.approx(simulator.logger_noise * (1 - 1 / simulator.schema.n_actions), abs=0.04)


def test_the_leaderboard_draws_each_tasks_own_sizes():
    grids = yaml.safe_load((ROOT / "conf/sweep/leaderboard.yaml").read_text())["grids"]
    cells = {cell["env"]: cell for cell in (dict(each.split("=") for each in grid) for grid in grids.values())}
    keys = ("expert_trajectories", "random_trajectories", "expert_horizon", "random_horizon")
    assert len(NAMES) == 10
    for name in NAMES:
        shown, logged, steps = environment_of(name).sample_size
        assert [int(cells[name][f"dataset.{key}"]) for key in keys] == [shown, logged, steps, steps]


def test_without_its_package_a_task_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, FlappyBird.module, None)
    with pytest.raises(RledError, match=r"pip install '.\[simulators\]'"):
        FlappyBird().build(None)
