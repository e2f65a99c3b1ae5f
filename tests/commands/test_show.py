import numpy as np
import pytest
from PIL import Image

import rled
from rled.cli import main
from rled.envs.finite.driving import Driving
from rled.envs.finite.highway import Highway
from rled.envs.finite.subscriptions import Subscriptions
from rled.envs.finite.toy_text import ToyText
from rled.reporting.grid_map import Grid
from rled.reporting.road import ROADS
from rled.workflow import show as show_module


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("environment", [Highway(), Driving()])
def test_cars_touch_in_the_picture_exactly_where_the_task_says_so(environment):
    features = environment.build(None).reward_features
    drive = ROADS[type(environment)](features.states)
    np.testing.assert_array_equal(drive.collides, features.values[:, 1] == 0)
    np.testing.assert_array_equal(drive.off_road[~drive.collides], features.values[~drive.collides, 2] == 0)


def test_the_animation_shows_the_teacher_crash_and_the_apprentice_not():
    assert main(["show", "--env", "driving", "--algo", "lpal", "--steps", "10"]) == 0
    with Image.open("driving.gif") as animation:
        assert animation.n_frames == 10
        animation.seek(9)
        is_crash_color = (np.array(animation.convert("RGB")) == (0xD5, 0x5E, 0x00)).all(axis=2)
    assert [half.any() for half in np.array_split(is_crash_color, 2, axis=1)] == [True, False]


def test_a_map_is_written_as_the_kind_of_file_that_was_named():
    assert main(["show", "--env", "frozenlake", "--algo", "lpal", "--set", "dataset.expert_horizon=9"]) == 0
    with Image.open("frozenlake.png") as picture:
        assert picture.format == "PNG"
        assert (np.array(picture.convert("RGB")) == (253, 231, 36)).all(axis=2).mean() > 0.01  # the best cell


def test_a_grid_leaves_the_cliff_blank_and_holds_further_columns():
    numbers = Grid.of(ToyText("CliffWalking-v1").build(None).dynamics, {}).numbers
    np.testing.assert_array_equal(numbers.ravel(), [*range(37), *[-1] * 10, 47])
    taxi = ToyText("Taxi-v4").build(None).dynamics
    grid = Grid.of(taxi, {"passenger": "4", "destination": "2"})
    assert grid.caption == "passenger=4, destination=2"
    np.testing.assert_array_equal(taxi.states[grid.numbers[3, 1]], [3, 1, 4, 2])


def test_a_policy_file_is_drawn_as_it_predicts_whatever_its_own_order_of_labels(monkeypatch):
    tables, drawn = rled.sample(log_episodes=50), []
    state = ["open_tickets", "plan", "weekly_logins"]
    policy = rled.fit(tables["demos"], tables["log"], algo="lpal", state=state, more_is_better=state[2], quiet=True)
    policy.save("mine.rled")
    monkeypatch.setattr(show_module, "write_map", lambda *arguments: drawn.extend(arguments))
    assert main(["show", "mine.rled", "--env", "subscriptions", "--at", "open_tickets=1"]) == 0
    _, _, labels, panels = drawn
    dynamics = Subscriptions().build(None).dynamics
    assert policy.actions != labels
    plans = dynamics.schema.columns[0].categories
    for (plan, logins, tickets), action in zip(dynamics.states[:15], [*panels.values()][1][0], strict=False):
        assert labels[action] == policy.act([tickets, plans[int(plan)], logins])
    assert main(["show", "mine.rled", "--env", "highway"]) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--env cartpole", "only simulated"),
        ("--env tickets", "first two columns"),
        ("--env hiway", "did you mean 'highway'"),
        ("-o road.png", "ends in .gif"),
        ("--steps 0", "steps must be"),
        ("--at speed=1", "drawn as an animation"),
        ("--env taxi --at pasenger=1", "did you mean 'passenger'"),
        ("--env taxi --at passenger=9", "no such state"),
        ("--env taxi --at passenger", "expected column=value"),
        ("--env subscriptions --algo mwal", "needs reward features"),
        ("--set dataset.horizon=3", "unknown key"),
        ("absent.rled", "cannot read absent.rled"),
        ("absent.rled --set rounds=3", "fitted already"),
    ],
)
def test_what_cannot_be_drawn_is_refused_in_words(flags, message, capsys, tmp_path):
    assert main(["show", *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
