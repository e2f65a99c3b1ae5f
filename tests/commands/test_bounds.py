import json

import pytest

from rled.cli import main

GOAL = ["bounds", "--epsilon", "1", "--delta", "0.1", "--gamma", "0.9", "-k", "3"]


def test_the_sizes_are_those_of_theorem_2_and_lemma_6(capsys):
    assert main([*GOAL, "--epsilon-h", "0.05", "--states", "10", "--actions", "2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "epsilon_prime": pytest.approx(0.3),  # (1 − 2·0.05)/3
        "epsilon_H": 0.05,
        "rounds_as_printed": 5494,  # 9·ln 3/(2·0.03²)
        "rounds": 87889,
        "trajectories": 9099,  # 2·ln 60/0.03²
        "horizon": 53,  # 10·ln 200
        "known_count": 191,  # 25·ln 2000
        "model_trajectories": 2596,  # 250·ln 20000 + 20·ln 400
    }


def test_the_table_names_each_size(capsys):
    assert main(GOAL) == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ["H,", "steps", "in", "each", "trajectory", "44"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--epsilon", "0"], "epsilon=0.0"),
        (["--epsilon", "nan"], "finite"),
        (["--gamma", "1"], "gamma=1.0"),
        (["--delta", "1"], "delta=1.0"),
        (["-k", "0"], "features=0"),
        (["--epsilon-r", "0.1"], "used up"),
        (["--states", "10"], "both --states and --actions"),
        (["--states", "10", "--actions", "2", "--epsilon", "3"], "below 2"),
    ],
)
def test_a_goal_that_cannot_be_met_is_refused(flags, message, capsys):
    assert main([*GOAL, *flags]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("epsilon", ["1e-12", "1.9"])
@pytest.mark.parametrize("gamma", ["1e-300", "0.9999999999999999"])
@pytest.mark.parametrize("size", ["1", str(10**15)])
def test_the_corners_of_the_ranges_give_positive_sizes(epsilon, gamma, size, capsys):
    flags = ["--epsilon", epsilon, "--gamma", gamma, "-k", size, "--states", size, "--actions", size, "--json"]
    assert main(["bounds", *flags]) == 0
    assert all(0 < size < float("inf") for size in json.loads(capsys.readouterr().out).values())
