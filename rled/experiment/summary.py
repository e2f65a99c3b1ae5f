"""From a store to its scores, and from scores to the paper's criterion with its spread."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from msgspec import structs

from rled.arrays import Floats, Ints
from rled.experiment.bootstrap import bootstrap_interval
from rled.experiment.records import LABEL_COLUMNS, RETURN_COLUMNS, Figure, Label, RawReturns, Results, Run, flattened
from rled.experiment.store import Store
from rled.streams import stream

LEVEL = 0.95
INDEX_COLUMNS = ["env_index", "dataset_index"]
_RESULT_COLUMNS = [*INDEX_COLUMNS, "loss", "fit_seconds"]


@dataclass(frozen=True, eq=False)
class Contents:
    """A store's `scores`, a row a fit, and the `runs` that they come from.

    Where a label was run with several versions of the code, only the latest counts; the other fits are
    `n_superseded`. `grids` gives the labels in each sweep's grid. `warnings` counts each setting's fits by warning.
    """

    scores: pd.DataFrame
    runs: list[Run]
    grids: dict[str, set[Label]]
    figures: dict[str, Figure]
    n_superseded: int
    warnings: pd.DataFrame

    @cached_property
    def settings(self) -> dict[Label, dict[str, Any]]:
        """Each scored setting's values by their keys, as on the command line. A lost run leaves only the label's."""
        configs = {request.label: request.config for run in self.runs for request in run.requests}
        found = {}
        for values in self.scores[LABEL_COLUMNS].drop_duplicates().itertuples(index=False):
            label = Label(*values)
            sizes = {key_of(name): value for name, value in structs.asdict(label).items() if name != "params"}
            found[label] = flattened(configs.get(label, {})) | sizes
        return found

    def scores_of(self, labels: set[Label]) -> pd.DataFrame:
        return select(self.scores, labels)


def key_of(name: str) -> str:
    """A setting's key, where a label's column may stand for it."""
    return f"dataset.{name}" if name in LABEL_COLUMNS[4:] else name


def read_contents(store: Store) -> Contents:
    runs = store.runs()
    by_key: dict[str, list[Results]] = defaultdict(list)
    for results in store.results():
        by_key[results.key].append(results)

    # Batches name their own setting, so they still count when the record of their run is lost.
    current = {by_key[key][0].label: key for key in sorted(by_key)}
    grids: dict[str, set[Label]] = defaultdict(set)
    for request in (request for run in runs for request in run.requests):
        current[request.label] = request.key
        for grid in request.grids:
            grids[grid].add(request.label)

    chosen = [results for label in sorted(current) for results in by_key.pop(current[label], [])]
    keys = set(current.values())
    return Contents(
        _frame(chosen),
        [run for run in runs if any(request.key in keys for request in run.requests)],
        dict(grids),
        {name: figure for run in runs for name, figure in run.figures.items()},
        n_superseded=sum(len(results.loss) for older in by_key.values() for results in older),
        warnings=_count_warnings(chosen),
    )


def select(frame: pd.DataFrame, labels: set[Label]) -> pd.DataFrame:
    """The rows of scores or of a summary that have one of the `labels`."""
    return frame[pd.MultiIndex.from_frame(frame[LABEL_COLUMNS]).isin([structs.astuple(label) for label in labels])]


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """A row a setting: the mean loss T with its interval, and the paper's std."""
    rows = []
    for label, fits in scores.groupby(LABEL_COLUMNS, sort=True):
        losses, env_indices, seed = fits["loss"].to_numpy(), fits["env_index"].to_numpy(), int(fits["seed"].iloc[0])
        interval = mean_interval(losses, env_indices, seed)
        rows.append((*label, len(fits), losses.mean(), _stds(losses, env_indices).mean(), *interval))
    return pd.DataFrame(rows, columns=[*LABEL_COLUMNS, "n", "loss", "std", "ci_low", "ci_high"])


def mean_interval(values: Floats, env_indices: Ints, seed: int) -> tuple[float, float]:
    return ratio_interval(values, np.ones(len(values)), env_indices, seed)


def ratio_interval(values: Floats, others: Floats, env_indices: Ints, seed: int) -> tuple[float, float]:
    """Of the ratio of two paired means."""
    units = independent_units(env_indices)
    above, below = np.bincount(units, values), np.bincount(units, others)

    def ratios(drawn: Ints) -> Floats:
        return above[drawn].sum(axis=1) / below[drawn].sum(axis=1)

    with np.errstate(divide="ignore", invalid="ignore"):
        return bootstrap_interval(ratios, len(above), LEVEL, stream(seed, "bootstrap"))


def independent_units(env_indices: Ints) -> Ints:
    """What is resampled: MDPs, since fits on one MDP are not independent, or the data sets of a lone MDP."""
    return np.unique(env_indices, return_inverse=True)[1] if np.ptp(env_indices) else np.arange(len(env_indices))


def std_interval(values: Floats, env_indices: Ints, seed: int) -> tuple[float, float]:
    """The same resampling for the paper's std."""
    stds, rng = _stds(values, env_indices), stream(seed, "bootstrap")
    if len(stds) > 1:
        return bootstrap_interval(lambda drawn: stds[drawn].mean(axis=1), len(stds), LEVEL, rng)
    return bootstrap_interval(lambda drawn: values[drawn].std(axis=1), len(values), LEVEL, rng)


def _stds(values: Floats, env_indices: Ints) -> Floats:
    """The population std over each MDP's data sets. The paper's std is their mean."""
    return pd.Series(values).groupby(env_indices).std(ddof=0).to_numpy()


def _count_warnings(chosen: list[Results]) -> pd.DataFrame:
    given = {(results.label, *warning) for results in chosen for warning in results.warnings}
    counts = Counter((*structs.astuple(label), text) for label, _, _, text in given)
    return pd.DataFrame([(*row, n) for row, n in sorted(counts.items())], columns=[*LABEL_COLUMNS, "warning", "n"])


def _frame(chosen: list[Results]) -> pd.DataFrame:
    """Sorted, and with each fit once: runs that share a store may both have computed it."""
    labels = sorted({results.label for results in chosen})
    numbers = {label: number for number, label in enumerate(labels)}
    fits = pd.DataFrame(
        {name: [value for results in chosen for value in getattr(results, name)] for name in _RESULT_COLUMNS}
    )
    if any(results.returns for results in chosen):  # an older store gives the columns that it gave then
        returns = [own for results in chosen for own in results.returns or [RawReturns()] * len(results.loss)]
        fits[RETURN_COLUMNS] = np.array(returns, dtype=float)
    fits["setting"] = [numbers[results.label] for results in chosen for _ in results.loss]
    fits = fits.drop_duplicates(["setting", *INDEX_COLUMNS]).sort_values(["setting", *INDEX_COLUMNS])
    settings = pd.DataFrame([structs.astuple(label) for label in labels], columns=LABEL_COLUMNS)
    parts = [settings.iloc[fits["setting"]], fits.drop(columns="setting")]
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
