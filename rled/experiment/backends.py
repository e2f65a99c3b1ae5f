"""Where batches run: the interface, and joblib's processes on this machine."""

import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import resource_tracker

import joblib
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from rled.experiment.jobs import Job, Score, run_batch

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Finished = tuple[list[Job], list[Score | str] | None]
"""A batch with its outcomes, or with None if its worker died."""


class Workers(ABC):
    @property
    @abstractmethod
    def slots(self) -> int:
        """How many batches can run at once."""

    @abstractmethod
    def submit(self, batch: list[Job]) -> None: ...

    @abstractmethod
    def next_finished(self) -> Finished:
        """Wait for any one of the submitted batches."""

    @abstractmethod
    def close(self) -> None:
        """Stop at once, leaving no process behind."""


class Backend(ABC):
    """A frozen dataclass of settings, built from its file in conf/backend."""

    @abstractmethod
    def start(self, n_jobs: int) -> Workers: ...


@dataclass(frozen=True)
class Local(Backend):
    def start(self, n_jobs: int) -> Workers:
        return _LocalWorkers(joblib.effective_n_jobs(n_jobs))


class _LocalWorkers(Workers):
    """A pool of one process for each slot, so that a death takes only the batch that caused it."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._idle: list[ProcessPoolExecutor] = []
        self._busy: dict[Future[list[Score | str]], tuple[ProcessPoolExecutor, list[Job]]] = {}

    @property
    def slots(self) -> int:
        return self._count

    def submit(self, batch: list[Job]) -> None:
        pool = self._idle.pop() if self._idle else _new_pool()
        try:
            with ctrl_c_blocked():
                self._busy[pool.submit(run_batch, batch)] = pool, batch
        except BrokenProcessPool:  # it died while idle
            self.submit(batch)

    def next_finished(self) -> Finished:
        future = wait(self._busy, return_when=FIRST_COMPLETED).done.pop()
        pool, batch = self._busy.pop(future)
        if isinstance(future.exception(), BrokenProcessPool):
            pool.shutdown(kill_workers=True)
            return batch, None
        self._idle.append(pool)
        return batch, future.result()

    def close(self) -> None:
        for pool in [*self._idle, *(pool for pool, _ in self._busy.values())]:
            pool.shutdown(kill_workers=True)


@contextmanager
def ctrl_c_blocked() -> Iterator[None]:
    """A terminal sends Ctrl-C to workers too. Those started in this block never get it, even as they start up."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    resource_tracker.ensure_running()  # its start would lift the block
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=_follow_driver, initargs=(os.getpid(),), env=ONE_THREAD)


def _follow_driver(driver: int) -> None:
    """Exit when the driver is gone, however it went."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
