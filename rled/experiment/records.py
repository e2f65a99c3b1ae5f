"""The documents in a result store, in format 1. A field may be added with a default; none may change."""

from typing import Any, Literal

from msgspec import Struct

FORMAT = 1


class Label(Struct, frozen=True, order=True):
    """A setting as people name it: the leading columns of scores.csv and summary.csv."""

    env: str
    algo: str
    params: str
    seed: int
    expert_trajectories: int
    expert_horizon: int
    random_trajectories: int
    random_horizon: int
    expert_noise: float


LABEL_COLUMNS = list(Label.__struct_fields__)


class Results(Struct):
    """Some of one setting's fits, as columns."""

    key: str
    label: Label
    env_index: list[int] = []
    dataset_index: list[int] = []
    loss: list[float] = []
    fit_seconds: list[float] = []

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
    title: str = ""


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
    figures: dict[str, Figure] = {}
    format: int = FORMAT
