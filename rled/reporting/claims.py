"""The claims of Piot, Geist and Pietquin (2014), each judged from paired differences of the criterion."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from msgspec import structs

from rled.experiment.pairing import Paired, count_units, losses_by_label
from rled.experiment.records import Label
from rled.experiment.summary import LEVEL, Contents
from rled.files import write_text
from rled.reporting.tables import markdown, write_csv, write_table

EQUAL_RATIO = 1.1
MIN_UNITS = 20
HOLDS, FAILS, UNDECIDED, NO_VERDICT = "holds", "does not hold", "undecided", "no verdict"


@dataclass(frozen=True)
class Grid:
    """One of the paper's experiments: the `points` of its `axis`, and all else as in `label`."""

    label: Label
    axis: str
    points: tuple[int, ...]

    def at(self, algo: str, point: int, seed: int) -> Label:
        return structs.replace(self.label, algo=algo, seed=seed, **{self.axis: point})


_GARNET, _HIGHWAY = Label("garnet", "", "", 0, 5, 50, 300, 5, 0.0), Label("highway", "", "", 0, 5, 50, 50, 5, 0.0)
GRIDS = {
    "garnet_expert": Grid(_GARNET, "expert_horizon", (5, 10, 20, 35, 50)),
    "garnet_random": Grid(_GARNET, "random_trajectories", (50, 100, 300, 500, 1000)),
    "highway_expert": Grid(_HIGHWAY, "expert_horizon", (5, 10, 20, 35, 50)),
}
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


def verdict_of(kind: str, low: float, high: float) -> str:
    """What one interval says: that of the ratio for `equal`, else that of the difference. NaN decides nothing."""
    if kind == "equal":  # two one-sided tests of equivalence
        holds, fails = low > 1 / EQUAL_RATIO and high < EQUAL_RATIO, low > EQUAL_RATIO or high < 1 / EQUAL_RATIO
    else:
        holds, fails = high < 0, low > 0
    return HOLDS if holds else FAILS if fails else UNDECIDED


def write_claims(contents: Contents, out: Path) -> list[str]:
    """Judge each claim that a sweep in the store bears on."""
    claims = [claim for claim in CLAIMS if contents.grids.keys() & set(claim.grids)]
    if not claims:
        return []
    losses, comparisons, verdicts = losses_by_label(contents), [], []
    for claim in claims:
        seeds = {label.seed for grid in claim.grids for label in contents.grids.get(grid, ())}
        obstacle = "the store has it under several seeds" if len(seeds) > 1 else _obstacle(claim, losses, min(seeds))
        rows = [] if obstacle else [row for grid in claim.grids for row in _test(claim, grid, losses, min(seeds))]
        comparisons += rows
        verdicts.append(_overall(claim, rows, obstacle))

    columns = ["claim", "sweep", "learners", "at", *Paired._fields, "verdict"]
    write_csv(out / "claims.csv", pd.DataFrame(comparisons, columns=columns))
    table = pd.DataFrame(verdicts)
    write_table(out / "claims.tex", table)
    write_text(
        out / "claims.md",
        "# The paper's claims\n\n"
        f"Each comparison of the criterion is paired, with a {LEVEL:.0%} interval; `claims.csv` lists them all. "
        "A claim holds when every interval supports it, and does not hold when one contradicts it. "
        f'"About equal" means that neither loss is over {EQUAL_RATIO} times the other.\n\n'
        + markdown(table.assign(Verdict="**" + table["Verdict"] + "**")),
    )
    return ["claims.md", "claims.csv", "claims.tex"]


def _obstacle(claim: Claim, losses: dict[Label, pd.Series], seed: int) -> str | None:
    """A verdict needs every learner at every point, with the default settings, on the same data sets."""
    for name in claim.grids:
        grid, learners = GRIDS[name], sorted({algo for pair in claim.learners for algo in pair})
        found = [losses.get(grid.at(algo, point, seed)) for algo in learners for point in grid.points]
        if not (present := [each for each in found if each is not None]) or len(present) < len(found):
            return f"{name} has {len(present)} of the {len(found)} settings that it needs"
        if not all(each.index.equals(present[0].index) for each in present):
            return f"{name} is unfinished: its settings have different numbers of fits"
        if count_units(present[0]) < MIN_UNITS:
            return f"{name} has under {MIN_UNITS} MDPs, or data sets of a lone MDP"
    return None


def _test(claim: Claim, name: str, losses: dict[Label, pd.Series], seed: int) -> Iterator[dict[str, Any]]:
    grid = GRIDS[name]
    for learners in claim.learners:
        at = {point: [losses[grid.at(algo, point, seed)] for algo in learners] for point in grid.points}
        if claim.kind == "falls":
            ends = grid.points[-1], grid.points[0]
            sides = {f"{ends[0]} less {ends[1]}": [at[end][0] - sum(at[end][1:]) for end in ends]}
        else:
            sides = {str(point): pair for point, pair in at.items()}
        for where, (first, second) in sides.items():
            paired = Paired.of(first, second, seed)
            interval = (
                (paired.ratio_low, paired.ratio_high) if claim.kind == "equal" else (paired.ci_low, paired.ci_high)
            )
            names = {"claim": claim.text, "sweep": name, "learners": " − ".join(learners), "at": f"{grid.axis} {where}"}
            yield names | paired._asdict() | {"verdict": verdict_of(claim.kind, *interval)}


def _overall(claim: Claim, rows: list[dict[str, Any]], obstacle: str | None) -> dict[str, str]:
    counts = [sum(row["verdict"] == verdict for row in rows) for verdict in (HOLDS, UNDECIDED, FAILS)]
    return {
        "Claim": claim.text,
        "Verdict": NO_VERDICT if obstacle else FAILS if counts[2] else UNDECIDED if counts[1] else HOLDS,
        "For / undecided / against": "" if obstacle else " / ".join(map(str, counts)),
        "Least favourable comparison": obstacle or _least_favourable(claim, rows),
    }


def _least_favourable(claim: Claim, rows: list[dict[str, Any]]) -> str:
    if claim.kind != "equal":
        worst = max(rows, key=lambda row: row["difference"])
        return "{learners} at {at}: {difference:+.3f} [{ci_low:+.3f}, {ci_high:+.3f}]".format_map(worst)
    worst = max(rows, key=lambda row: abs(row["difference"]) / (abs(row["first"] + row["second"]) or 1))
    return "{learners} at {at}: {ratio:.2f}× [{ratio_low:.2f}, {ratio_high:.2f}]".format_map(worst).replace("−", "/")
