"""Verdicts on the paper's claims, from made-up losses whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from rled.experiment.plan import make_plans
from rled.experiment.store import Store
from rled.experiment.summary import read_contents
from rled.reporting.claims import CLAIMS, GRIDS, verdict_of, write_claims
from tests.experiment.stores import add_run

ALGOS = ["residual1", "residual2", "apid", "classif", "lspi"]


def as_claimed(sweep, algo, is_large):
    if algo in ("classif", "lspi") or (sweep, algo) == ("highway_expert", "apid"):
        return 0.6
    return 0.2 if is_large else 0.4


def add_sweeps(out, mean_loss, noise=0.001, sweeps=GRIDS, n_envs=20, seed=0, leave_out=()):
    """MDPs differ far more than learners do, so only paired comparisons can decide anything."""
    rng = np.random.default_rng(0)
    difficulty = np.linspace(0.1, 1.9, n_envs)[:, None]
    for sweep in sweeps:
        grid = GRIDS[sweep]
        losses = {
            grid.at(algo, point, seed): difficulty * mean_loss(sweep, algo, point > grid.points[0])
            + rng.normal(0, noise, (n_envs, 2))
            for algo in ALGOS
            for point in grid.points
            if point not in leave_out
        }
        add_run(out, losses, grid=sweep, code=sweep)


def verdicts(out):
    write_claims(read_contents(Store(out)), out)
    rows = [line.split(" | ") for line in (out / "claims.md").read_text().splitlines() if "**" in line]
    return {row[0].removeprefix("| "): row[1].strip("*") for row in rows}


def test_every_claim_holds_in_the_world_that_the_paper_describes(tmp_path):
    add_sweeps(tmp_path, as_claimed)
    assert verdicts(tmp_path) == {claim.text: "holds" for claim in CLAIMS}
    gaps = pd.read_csv(tmp_path / "claims.csv").query("claim == 'The gap over Classif grows with the log'")
    assert gaps["difference"].tolist() == pytest.approx([-0.2] * 3, abs=0.002)
    assert (gaps["n"] == 40).all()


@pytest.mark.parametrize(
    ("changes", "failing"),
    [
        ({("garnet_expert", "apid", True): 0.17}, ["three RLED"]),
        ({("garnet_expert", "lspi", False): 0.3}, ["beat LSPI"]),
        ({("garnet_random", "classif", False): 0.3}, ["beat Classif"]),
        ({("garnet_expert", algo, False): 0.1 for algo in ALGOS[:3]}, ["more demonstrations"]),
        ({("garnet_random", "residual2", True): 0.17}, ["three RLED", "Residual1 and Residual2"]),
        ({("garnet_random", "classif", True): 0.3}, ["grows with the log"]),
        ({("highway_expert", "apid", True): 0.1}, ["Highway"]),
    ],
)
def test_one_contrary_result_fails_its_claim_and_no_other(tmp_path, changes, failing):
    add_sweeps(tmp_path, lambda *point: changes.get(point, as_claimed(*point)))
    found = verdicts(tmp_path)
    assert found == {text: "does not hold" if any(part in text for part in failing) else "holds" for text in found}


def test_noise_decides_nothing_and_a_missing_sweep_is_not_judged(tmp_path):
    add_sweeps(tmp_path, as_claimed, noise=2, sweeps=["highway_expert"])
    assert verdicts(tmp_path) == {"Both Residual methods beat APID on the Highway": "undecided"}


@pytest.mark.parametrize(
    "runs", [[{"leave_out": [20]}], [{}, {"seed": 1}], [{"n_envs": 5}], [{}, {"n_envs": 25, "leave_out": [5]}]]
)
def test_part_of_a_sweep_and_pooled_settings_get_no_verdict(tmp_path, runs):
    for run in runs:
        add_sweeps(tmp_path, as_claimed, sweeps=["highway_expert"], **run)
    assert set(verdicts(tmp_path).values()) == {"no verdict"}


def test_the_points_are_those_of_the_papers_sweep():
    (plan,) = make_plans(["sweep=paper", "algo=lspi"])
    points = {(name, grid.at("lspi", point, 0)) for name, grid in GRIDS.items() for point in grid.points}
    assert {(*request.grids, request.label) for request in plan.requests} == points


@pytest.mark.parametrize(
    ("kind", "low", "high", "verdict"),
    [
        ("equal", 0.92, 1.09, "holds"),
        ("equal", 1.05, 1.2, "undecided"),
        ("equal", 0.5, 0.9, "does not hold"),
        ("lower", -0.04, -0.01, "holds"),
        ("lower", -0.01, 0.01, "undecided"),
        ("lower", 0.01, 0.06, "does not hold"),
        ("equal", np.nan, np.nan, "undecided"),
    ],
)
def test_what_an_interval_says(kind, low, high, verdict):
    assert verdict_of(kind, low, high) == verdict
