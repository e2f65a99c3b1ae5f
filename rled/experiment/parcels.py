"""A batch packed for another machine, which may have other code and has none of the driver's files."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from rled.envs.base import Environment
from rled.errors import RledError
from rled.experiment.jobs import Job, Score, Setting, TaskRequest, run_batch
from rled.experiment.provenance import digest, numerical_digest, plugin_digest
from rled.mdp.model import FiniteMDP
from rled.streams import stream


def pack(batch: Sequence[Job]) -> bytes:
    """Bytes that `pickle.loads` turns into the batch's outcomes, or into an error where the code differs.

    So a scheduler needs no rled, and a worker that lacks it answers with an ordinary ImportError.
    """
    pairs = {(job.setting, job.env_index) for job in batch}
    portable = {pair: _portable(*pair) for pair in pairs}
    return pickle.dumps(_Parcel([job._replace(setting=portable[job.setting, job.env_index]) for job in batch]))


@dataclass(frozen=True)
class _Parcel:
    jobs: list[Job]

    def __reduce__(self) -> tuple[Any, ...]:
        return _run_if_same_code, (self.jobs, _code_of(self.jobs))


def _run_if_same_code(jobs: list[Job], drivers_code: str) -> list[Score | str]:
    if _code_of(jobs) != drivers_code:
        raise RledError("it has another version of the numerical code (rled, a numerical library or a plugin)")
    return run_batch(jobs)


def _code_of(jobs: Sequence[Job]) -> str:
    settings = {job.setting for job in jobs}
    plugins = {plugin_digest(type(part)) for setting in settings for part in (setting.algorithm, setting.environment)}
    simulators = {setting.environment.fingerprint() for setting in settings}
    return digest([numerical_digest(), sorted(plugins), sorted(simulators)])


@dataclass(frozen=True)
class _Prebuilt(Environment):
    mdp: FiniteMDP

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        return self.mdp


def _portable(setting: Setting, env_index: int) -> Setting:
    return replace(setting, environment=_self_contained(TaskRequest.of(setting, env_index)))


@lru_cache(maxsize=4)
def _self_contained(request: TaskRequest) -> Environment:
    """An MDP that is read from outside, such as from a file, is built here and travels with its jobs."""
    if not request.environment.fingerprint():
        return request.environment
    built = request.environment.build(stream(request.seed, "env", request.env_index))
    return _Prebuilt(built) if isinstance(built, FiniteMDP) else request.environment
