"""Two learners or settings of a store, compared on the data sets that they share."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from msgspec import structs

from rled.errors import RledError, unknown
from rled.experiment import overrides
from rled.experiment.records import LABEL_COLUMNS, Label, spelled
from rled.experiment.summary import INDEX_COLUMNS, Contents, independent_units, key_of, mean_interval, ratio_interval

Settings = dict[Label, dict[str, Any]]


class Paired(NamedTuple):
    """The two mean losses over `n` fits, the first less the second, and the first over the second, with intervals."""

    n: int
    first: float
    second: float
    difference: float
    ci_low: float
    ci_high: float
    ratio: float
    ratio_low: float
    ratio_high: float

    @classmethod
    def of(cls, first: pd.Series, second: pd.Series, seed: int) -> "Paired":
        """Both are indexed by the MDP and the data set. The ratio is NaN unless the second mean is above 0."""
        a, b = first.align(second, join="inner")
        ours, theirs, mdps = a.to_numpy(), b.to_numpy(), a.index.get_level_values("env_index").to_numpy()
        gap = float((ours - theirs).mean()), *mean_interval(ours - theirs, mdps, seed)
        has_ratio = theirs.mean() > 0
        ratio = (ours.mean() / theirs.mean(), *ratio_interval(ours, theirs, mdps, seed)) if has_ratio else (np.nan,) * 3
        return cls(len(ours), ours.mean(), theirs.mean(), *gap, *ratio)


def losses_by_label(contents: Contents) -> dict[Label, pd.Series]:
    groups = contents.scores.groupby(LABEL_COLUMNS)
    return {Label(*label): fits.set_index(INDEX_COLUMNS)["loss"] for label, fits in groups}


def count_units(losses: pd.Series) -> int:
    return int(independent_units(losses.index.get_level_values("env_index").to_numpy()).max()) + 1


def versus(contents: Contents, first: str, second: str) -> pd.DataFrame:
    """A row for each pair of settings that agree in all but what `first` and `second` name. Nothing is pooled."""
    wanted = [_wanted(text) for text in (first, second)]
    sides = [_matching(contents.settings, each) for each in wanted]
    losses, rows = losses_by_label(contents), []
    for one, other in _pairs(sides[0], sides[1], named={key for each in wanted for key in each}):
        if one != other and len(losses[one].index.intersection(losses[other].index)):
            names = {
                name: a if a == b else f"{a} / {b}"
                for name, a, b in zip(LABEL_COLUMNS, structs.astuple(one), structs.astuple(other), strict=True)
            }
            rows.append(names | Paired.of(losses[one], losses[other], one.seed)._asdict())
    if not rows:
        raise RledError(
            f"no result of {first!r} has its other settings and its data sets in common with one of {second!r}"
        )
    return pd.DataFrame(rows)


def _wanted(text: str) -> dict[str, Any]:
    """A word alone is a learner's name."""
    parsed = overrides.parse([word if "=" in word else f"algo={word}" for word in text.split()], multirun=True)
    if not parsed or any(override.is_sweep_override() for override in parsed.values()):
        raise RledError(f"{text!r}: expected a learner's name, or one value for each key, as in 'apid algo.ridge=0.1'")
    return {key_of(key): override.value() for key, override in parsed.items()}


def _matching(settings: Settings, wanted: dict[str, Any]) -> Settings:
    for key, value in wanted.items():
        taken = [each[key] for each in settings.values() if key in each]
        if not taken:
            raise unknown("key", key, {name for each in settings.values() for name in each})
        if value not in taken:
            held = ", ".join(sorted(set(map(spelled, taken)))[:20])
            raise RledError(f"the store has no result with {key}={spelled(value)}; it has {held}")
        settings = {label: each for label, each in settings.items() if key in each and each[key] == value}
    return settings


def _pairs(first: Settings, second: Settings, named: set[str]) -> Iterator[tuple[Label, Label]]:
    """Two different learners, or environments, need not agree in their own settings."""
    free = tuple(
        f"{group}."
        for group in named & {"env", "algo"}
        if {each[group] for each in first.values()} != {each[group] for each in second.values()}
    )
    alike: dict[str, tuple[list[Label], list[Label]]] = defaultdict(lambda: ([], []))
    for side, settings in enumerate((first, second)):
        for label, each in settings.items():
            others = {key: value for key, value in each.items() if key not in named and not key.startswith(free)}
            alike[repr(sorted(others.items()))][side].append(label)
    return iter(sorted(pair for sides in alike.values() for pair in itertools.product(*sides)))
