"""Verdicts on the paper's claims, from made-up losses whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from rled.experiment.store import Store
from rled.experiment.summary import read_contents
from rled.reporting.claims import CLAIMS, verdict_of, write_claims
from tests.experiment.stores import add_run, label

SWEEPS = {"garnet_expert": "expert_horizon", "garnet_random": "random_trajectories", "highway_expert": "expert_horizon"}
ALGOS = ["residual1", "residual2", "apid", "classif", "lspi"]


def as_claimed(sweep, algo, is_large):
    if algo in ("classif", "lspi") or (sweep, algo) == ("highway_expert", "apid"):
        return 0.6
    return 0.2 if is_large else 0.4


def verdicts(out, mean_loss, noise=0.001, sweeps=SWEEPS):
    """MDPs differ far more than learners do, so only paired differences can decide anything."""
    rng = np.random.default_rng(0)
    difficulty = 10 * rng.random((8, 1))
    for sweep in sweeps:
        losses = {
            label(env=sweep.partition("_")[0], algo=algo, **{SWEEPS[sweep]: size}): difficulty
            + rng.normal(mean_loss(sweep, algo, size > 6), noise, (8, 2))
            for algo in ALGOS
            for size in (6, 60)
        }
        add_run(out, losses, grid=sweep)
    write_claims(read_contents(Store(out)), out)
    rows = [line.split(" | ") for line in (out / "claims.md").read_text().splitlines() if "**" in line]
    return {row[0].removeprefix("| "): row[1].strip("*") for row in rows}


def test_every_claim_holds_in_the_world_that_the_paper_describes(tmp_path):
    assert verdicts(tmp_path, as_claimed) == {claim.text: "holds" for claim in CLAIMS}
    gaps = pd.read_csv(tmp_path / "claims.csv").query("claim == 'The gap over Classif grows with the log'")
    assert gaps["difference"].tolist() == pytest.approx([-0.2] * 3, abs=0.002)
    assert (gaps["n"] == 16).all()


@pytest.mark.parametrize(
    ("changes", "failing"),
    [
        ({("garnet_expert", "apid", True): 0.1}, ["three RLED"]),
        ({("garnet_expert", "lspi", False): 0.3}, ["beat LSPI"]),
        ({("garnet_random", "classif", False): 0.3}, ["beat Classif"]),
        ({("garnet_expert", algo, True): 0.5 for algo in ALGOS[:3]}, ["more demonstrations"]),
        ({("garnet_random", "residual2", True): 0.1}, ["three RLED", "Residual1 and Residual2"]),
        ({("garnet_random", "classif", True): 0.3}, ["grows with the log"]),
        ({("highway_expert", "apid", True): 0.1}, ["Highway"]),
    ],
)
def test_one_contrary_result_fails_its_claim_and_no_other(tmp_path, changes, failing):
    found = verdicts(tmp_path, lambda *point: changes.get(point, as_claimed(*point)))
    assert found == {text: "does not hold" if any(part in text for part in failing) else "holds" for text in found}


def test_noise_decides_nothing_and_a_missing_sweep_is_not_judged(tmp_path):
    found = verdicts(tmp_path, as_claimed, noise=2, sweeps=["highway_expert"])
    assert found == {"Both Residual methods beat APID on the Highway": "undecided"}


@pytest.mark.parametrize(
    ("low", "high", "equal", "lower"),
    [
        (-0.04, -0.01, "holds", "holds"),
        (-0.01, 0.01, "holds", "undecided"),
        (0.01, 0.06, "undecided", "does not hold"),
        (-0.2, -0.06, "does not hold", "holds"),
        (np.nan, np.nan, "undecided", "undecided"),
    ],
)
def test_what_an_interval_says(low, high, equal, lower):
    assert (verdict_of("equal", low, high), verdict_of("lower", low, high)) == (equal, lower)
