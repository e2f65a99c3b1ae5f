import itertools

import pandas as pd
import pytest

from rled.experiment.plan import make_plans
from rled.experiment.standings import overall, standings
from rled.plugin import RledError
from rled.reporting.leaderboard import write_leaderboard

OFFSETS = {"maze": {"guided": 0, "clone": 0.1, "lpal": -0.1}, "taxi": {"guided": 0, "clone": -0.05, "lpal": 0.2}}


def scores():
    """The data sets differ far more than the learners do, so only a paired interval can tell the learners apart."""
    rows = [
        (env, algo, "", 0, 0.0, 0, index, 0.2 + index + offset, 1.0 + index)
        for (env, offsets), index in itertools.product(OFFSETS.items(), range(3))
        for algo, offset in offsets.items()
    ]
    columns = ["env", "algo", "params", "seed", "expert_noise", "env_index", "dataset_index", "loss", "fit_seconds"]
    return pd.DataFrame(rows, columns=columns).sample(frac=1, random_state=0)


def test_gaps_are_paired_and_learners_with_the_true_dynamics_have_no_rank():
    table = standings(scores())
    maze = table[table["env"] == "maze"].set_index("algo")
    assert maze.loc["clone", ["loss", "gap_low", "gap_high", "rank"]].tolist() == pytest.approx([1.3, 0.1, 0.1, 2])
    assert maze.loc["guided", "rank"] == 1
    assert pd.isna(maze.loc["lpal", "rank"])
    clone = overall(table).set_index("algo").loc["clone"]
    assert clone[["mean_rank", "beats_guided", "loses_to_guided", "median_fit_seconds"]].tolist() == [1.5, 1, 1, 2]


def test_the_table_names_the_cells_that_guided_loses(tmp_path):
    text = write_leaderboard(standings(scores()), tmp_path)
    assert "The 1 of 2 cells" in text
    assert "| taxi | clean | random | 2 | 1.2 | clone | 1.15 | -0.05 | -0.05 |" in text
    assert {path.suffix for path in tmp_path.iterdir()} == {".csv", ".md", ".png", ".pdf"}


def test_a_store_that_is_no_leaderboard_is_refused():
    with pytest.raises(RledError, match="twice"):
        standings(pd.concat([scores()] * 2))
    with pytest.raises(RledError, match="no results of guided"):
        standings(scores().query("algo != 'guided'"))


def test_the_quick_sweep_gives_each_learner_both_experts_and_both_logs():
    (plan,) = make_plans(["sweep=leaderboard_quick", "env=maze", "algo=guided"])
    datasets = {(setting.dataset.expert_noise, setting.dataset.behaviour) for setting in plan.settings.values()}
    assert datasets == set(itertools.product((0, 0.2), ("random", "epsilon_greedy")))
