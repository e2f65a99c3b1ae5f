"""The documents in a result store, in format 1. A field may be added with a default; none may change."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from rled.settings import Probability

FORMAT = 1
MAX_LOSS = 1e100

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


class Results(Struct):
    """Some of one setting's fits, as columns, and their `warnings`, each after its fit's two indices."""

    key: str
    label: Label
    env_index: list[Whole] = []
    dataset_index: list[Whole] = []
    loss: list[Loss] = []
    fit_seconds: list[float] = []
    warnings: list[tuple[Whole, Whole, str]] = []

    def __post_init__(self) -> None:
        if not len(self.env_index) == len(self.dataset_index) == len(self.loss) == len(self.fit_seconds):
            raise ValueError("its columns differ in length")


class Batch(Struct):
    results: list[Results]
    format: int = FORMAT


class Figure(Struct, frozen=True, forbid_unknown_fields=True):
    """A `metric` against the label's column `x`, for the settings of a sweep's `grid`."""

    grid: str
    x: Literal["expert_trajectories", "expert_horizon", "random_trajectories", "random_horizon", "expert_noise"]
    metric: Literal["loss", "std"] = "loss"
    title: Annotated[str, Meta(max_length=200)] = ""
    scale: Literal["linear", "log"] = "linear"


Figures = Annotated[dict[Annotated[str, Meta(pattern=r"\A\w[\w .-]{0,99}\Z")], Figure], Meta(max_length=100)]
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
