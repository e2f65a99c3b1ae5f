"""The claims of Piot, Geist and Pietquin (2014), each judged from paired differences of the criterion."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from rled.experiment.records import LABEL_COLUMNS
from rled.experiment.summary import INDEX_COLUMNS, LEVEL, Contents, mean_interval
from rled.files import write_text
from rled.reporting.tables import markdown, write_csv

EQUAL_MARGIN = 0.05
HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "undecided"

_AXES = {"garnet_expert": "expert_horizon", "garnet_random": "random_trajectories", "highway_expert": "expert_horizon"}
_GARNETS = ("garnet_expert", "garnet_random")
_RESIDUALS = ("residual1", "residual2")
_RLED = (*_RESIDUALS, "apid")


@dataclass(frozen=True)
class Claim:
    """A statement about the loss of each pair's first learner less its second's, or about one learner's loss.

    `equal` and `lower` are tested at every point of the grids. `falls` compares a grid's last point with its first.
    """

    text: str
    kind: Literal["equal", "lower", "falls"]
    grids: Sequence[str]
    learners: Sequence[tuple[str, ...]]


CLAIMS = (
    Claim("The three RLED methods are about equal on Garnets", "equal", _GARNETS, [*itertools.combinations(_RLED, 2)]),
    Claim("The RLED methods beat LSPI on Garnets", "lower", _GARNETS, [(algo, "lspi") for algo in _RLED]),
    Claim("The RLED methods beat Classif on Garnets", "lower", _GARNETS, [(algo, "classif") for algo in _RLED]),
    Claim("The RLED methods improve with more demonstrations", "falls", ["garnet_expert"], [(a,) for a in _RLED]),
    Claim("Residual1 and Residual2 are about equal on Garnets", "equal", _GARNETS, [_RESIDUALS]),
    Claim("The gap over Classif grows with the log", "falls", ["garnet_random"], [(a, "classif") for a in _RLED]),
    Claim(
        "Both Residual methods beat APID on the Highway", "lower", ["highway_expert"], [(a, "apid") for a in _RESIDUALS]
    ),
)


class Comparison(NamedTuple):
    claim: str
    sweep: str
    learners: str
    at: str
    n: int
    difference: float
    ci_low: float
    ci_high: float
    verdict: str


def verdict_of(kind: str, low: float, high: float) -> str:
    """What the interval of one difference says. NaN bounds decide nothing."""
    if kind == "equal":
        holds, fails = low > -EQUAL_MARGIN and high < EQUAL_MARGIN, low > EQUAL_MARGIN or high < -EQUAL_MARGIN
    else:
        holds, fails = high < 0, low > 0
    return HOLDS if holds else FAILS if fails else UNDECIDED


def compare(contents: Contents) -> pd.DataFrame:
    """Every comparison that the store has the results for."""
    losses = {grid: _losses(contents, grid) for grid in _AXES if grid in contents.grids}
    rows = [
        row for claim in CLAIMS for grid in claim.grids if grid in losses for row in _test(claim, grid, losses[grid])
    ]
    return pd.DataFrame(rows, columns=Comparison._fields)


def write_claims(contents: Contents, out: Path) -> list[str]:
    comparisons = compare(contents)
    if comparisons.empty:
        return []
    write_csv(out / "claims.csv", comparisons)
    verdicts = pd.DataFrame([_overall(claim, rows) for claim, rows in comparisons.groupby("claim", sort=False)])
    write_text(
        out / "claims.md",
        "# The paper's claims\n\n"
        f"Each comparison is a paired difference of the criterion with its {LEVEL:.0%} interval; `claims.csv` lists "
        "them all. A claim holds when every interval supports it, and does not hold when one contradicts it. "
        f'"About equal" means within ±{EQUAL_MARGIN}.\n\n{markdown(verdicts)}',
    )
    return ["claims.md", "claims.csv"]


def _losses(contents: Contents, grid: str) -> pd.DataFrame:
    """A column for each learner and point, and a row for each data set that they share."""
    scores = contents.scores_of(contents.grids[grid])
    others = [name for name in LABEL_COLUMNS if name not in ("algo", _AXES[grid])]
    return scores.pivot(index=[*others, *INDEX_COLUMNS], columns=["algo", _AXES[grid]], values="loss")


def _test(claim: Claim, grid: str, losses: pd.DataFrame) -> Iterator[Comparison]:
    for learners in claim.learners:
        if not set(learners) <= set(losses.columns.get_level_values("algo")):
            continue
        gaps = losses[learners[0]] - losses[learners[1]] if len(learners) == 2 else losses[learners[0]]
        points = sorted(gaps.columns)
        if claim.kind != "falls":
            differences = {f"{point}": gaps[point] for point in points}
        else:
            differences = {f"{points[-1]} less {points[0]}": gaps[points[-1]] - gaps[points[0]]} if points[1:] else {}
        for at, difference in differences.items():
            if len(paired := difference.dropna()):
                env_indices, seeds = (paired.index.get_level_values(name).to_numpy() for name in ("env_index", "seed"))
                low, high = mean_interval(paired.to_numpy(), env_indices, int(seeds[0]))
                where = (claim.text, grid, " − ".join(learners), f"{_AXES[grid]} {at}")
                yield Comparison(*where, len(paired), paired.mean(), low, high, verdict_of(claim.kind, low, high))


def _overall(claim: str, rows: pd.DataFrame) -> dict[str, str]:
    counts = [int((rows["verdict"] == verdict).sum()) for verdict in (HOLDS, UNDECIDED, FAILS)]
    verdict = FAILS if counts[2] else UNDECIDED if counts[1] else HOLDS
    is_equality = next(known.kind == "equal" for known in CLAIMS if known.text == claim)
    worst = rows.loc[(rows["difference"].abs() if is_equality else rows["difference"]).idxmax()]
    return {
        "Claim": claim,
        "Verdict": f"**{verdict}**",
        "For / undecided / against": " / ".join(map(str, counts)),
        "Least favourable comparison": f"{worst['learners']} at {worst['at']}: {worst['difference']:+.3f} "
        f"[{worst['ci_low']:+.3f}, {worst['ci_high']:+.3f}]",
    }
