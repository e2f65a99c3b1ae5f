import numpy as np
import pytest

from rled.experiment.plan import make_plans
from rled.experiment.standings import groups_of, improvement, interquartile_mean, worst_tenth
from rled.experiment.store import Store
from rled.experiment.summary import read_contents
from rled.plugin import RledError
from rled.reporting.leaderboard import write_leaderboard
from tests.experiment.stores import add_run, label

OFFSETS = {"maze": {"guided": 0, "clone": 0.1}, "taxi": {"guided": 10, "clone": 9.95}}


def groups(out, runs=None):
    runs = np.arange(20.0)[None] / 20 if runs is None else runs
    for env, offsets in OFFSETS.items():
        add_run(out, {label(env=env, algo=algo): runs + offset for algo, offset in offsets.items()}, grid=f"all/{env}")
    return groups_of(read_contents(Store(out)))


def test_the_statistics_by_hand():
    losses = np.arange(40.0).reshape(2, 20) ** 2
    assert interquartile_mean(losses) == np.mean(np.arange(10, 30) ** 2)
    assert worst_tenth(losses) == np.mean(np.array([18, 19, 38, 39]) ** 2)
    assert improvement(np.array([[-1, -1, 0, 1]])) == 0.625


def test_resamples_stay_within_their_cells(tmp_path):
    (group,) = groups(tmp_path, np.zeros((1, 20)))
    guided = group.standings.set_index("algo").loc["guided"]
    assert guided[["iqm_low", "iqm_high", "worst_tenth"]].tolist() == [5, 5, 5]
    assert [share.tolist() for share in group.profile("guided", np.array([-1, 1, 11]))] == [[0, 0.5, 1]] * 3


def test_gaps_are_paired_and_the_cells_that_guided_loses_are_named(tmp_path):
    text = write_leaderboard(groups(tmp_path), tmp_path)
    assert "in 1 of 2 cells" in text
    assert "| taxi |  | 0.0 | 10.475 | clone | 10.425 | -0.05 | -0.05 |" in text
    assert {path.suffix for path in tmp_path.glob("leaderboard.*")} == {".csv", ".md", ".tex", ".png", ".pdf"}


def test_an_unfinished_store_is_refused(tmp_path):
    add_run(tmp_path, {label(env="maze", algo="fqi"): [[1.0]]}, grid="all/maze")
    with pytest.raises(RledError, match="no sweep with results of guided"):
        groups_of(read_contents(Store(tmp_path)))
    with pytest.raises(RledError, match="unfinished"):
        groups(tmp_path)


@pytest.mark.slow
def test_each_cell_of_the_leaderboard_has_twenty_fits_or_five_on_an_outside_simulator():
    (plan,) = make_plans(["sweep=leaderboard", "algo=guided"])
    for request in plan.requests:
        is_outside = any(grid.startswith("Simulators that others built") for grid in request.grids)
        assert request.n_envs * request.n_datasets >= (5 if is_outside else 20)
