"""The documents in a result store, in format 1. A field may be added with a default; none may change."""

import json
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from rled.settings import Probability

FORMAT = 1
MAX_LOSS = 1e100
MAX_FIGURES = 100

# Bounds within which the final stage's integers and squares cannot overflow.
Whole = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Loss = Annotated[float, Meta(ge=-MAX_LOSS, le=MAX_LOSS)]


class Label(Struct, frozen=True, order=True):
    """A setting as people name it: the leading columns of scores.csv and summary.csv."""

    env: str
    algo: str
    params: str
    seed: Whole
    expert_trajectories: Whole
    expert_horizon: Whole
    random_trajectories: Whole
    random_horizon: Whole
    expert_noise: Probability


LABEL_COLUMNS = list(Label.__struct_fields__)


class RawReturns(NamedTuple):
    """The mean returns from which a loss is made. A finite task's loss has no use for the random policy's."""

    policy_return: float | None = None
    best_return: float | None = None
    random_return: float | None = None


RETURN_COLUMNS = list(RawReturns._fields)


class Results(Struct):
    """Some of one setting's fits, as columns, and their `warnings`, each after its fit's two indices.

    `returns` has an entry for each fit, or none at all in the stores of older releases.
    """

    key: str
    label: Label
    env_index: list[Whole] = []
    dataset_index: list[Whole] = []
    loss: list[Loss] = []
    fit_seconds: list[float] = []
    warnings: list[tuple[Whole, Whole, str]] = []
    returns: list[RawReturns] = []

    def __post_init__(self) -> None:
        if not len(self.env_index) == len(self.dataset_index) == len(self.loss) == len(self.fit_seconds):
            raise ValueError("its columns differ in length")
        if self.returns and len(self.returns) != len(self.loss):
            raise ValueError("its returns are not one for each fit")


class Batch(Struct):
    results: list[Results]
    format: int = FORMAT


class Figure(Struct, frozen=True, forbid_unknown_fields=True):
    """A `metric` against `x`, a label's column or a key such as algo.n_trees, for the settings of a sweep's `grid`."""

    grid: str
    x: str
    metric: Literal["loss", "std"] = "loss"
    title: Annotated[str, Meta(max_length=200)] = ""
    scale: Literal["linear", "log"] = "linear"


Figures = Annotated[dict[Annotated[str, Meta(pattern=r"\A\w[\w .-]{0,99}\Z")], Figure], Meta(max_length=MAX_FIGURES)]
"""By the name of its file."""


class Request(Struct):
    """One setting that a run asked for, with its resolved config and the grids that it belongs to."""

    key: str
    label: Label
    n_envs: int
    n_datasets: int
    config: dict[str, Any]
    grids: list[str] = []


class Run(Struct):
    """What one run asked for. `sequence` orders a store's runs without trusting any clock."""

    sequence: int
    started: str
    commit: str | None
    code: str
    versions: dict[str, str]
    requests: list[Request]
    figures: Figures = {}
    format: int = FORMAT
    command: str = ""


def flattened(config: dict[str, Any], prefix: str = "", whole_nodes: bool = False) -> dict[str, Any]:
    """A config's values by their dotted keys. With `whole_nodes`, a nested config is also a value itself."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        is_node = isinstance(value, dict) and bool(value)
        flat |= {f"{prefix}{key}": value} if whole_nodes or not is_node else {}
        flat |= flattened(value, f"{prefix}{key}.", whole_nodes) if is_node else {}
    return flat


def spelled(value: Any) -> str:
    """A setting's value as it is written in an override."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
