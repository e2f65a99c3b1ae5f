"""Batches on Dask Distributed.

Each batch is pinned to one worker. Left to itself, Dask would pass a job that kills its worker on to several
more, and would hand work to a worker that has been refused. A pinned batch is no demand for further workers,
so an adaptive cluster is shown tasks that no worker can take.
"""

import asyncio
import logging
import pickle
import time
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated, Any

import joblib
from msgspec import Meta

from rled.console import say
from rled.errors import RledError, missing_extra
from rled.experiment.backends import ONE_THREAD, Backend, Finished, Workers, ctrl_c_blocked
from rled.experiment.jobs import Job, Score
from rled.experiment.parcels import pack
from rled.settings import Positive

_POLL_SECONDS = 0.25
_TASKS_A_WORKER = 10  # Dask takes a new kind of task to last 0.5 s, and adds a worker for each 5 s
_ANY_LOOPBACK_PORT = "127.0.0.1:0"


@dataclass(frozen=True)
class Dask(Backend):
    """The scheduler at `address`, or a cluster of our own. `timeout` and `patience` are in seconds."""

    address: Annotated[str, Meta(min_length=1)] | None = None
    timeout: Positive = 5.0
    patience: Positive = 60.0

    def __post_init__(self) -> None:
        if find_spec("distributed") is None:
            raise missing_extra("backend=dask", "dask")

    def start(self, n_jobs: int) -> Workers:
        with ExitStack() as resources:
            resources.enter_context(_without_dasks_logs())
            address = self.address or resources.enter_context(_local_cluster(joblib.effective_n_jobs(n_jobs)))
            client = resources.enter_context(_client(address, self.timeout))
            demand = range(_TASKS_A_WORKER * joblib.effective_n_jobs(n_jobs))
            resources.callback(
                client.map(int, demand, resources={"rled-demand": 1}, pure=False).clear
            )  # held till then
            return _DaskWorkers(self, client, address, resources.pop_all())


class _DaskWorkers(Workers):
    """One batch at a time for each worker process, as fits share the interpreter's lock and BLAS's settings."""

    def __init__(self, settings: Dask, client: Any, address: str, resources: ExitStack) -> None:
        self._settings, self._client, self._address, self._resources = settings, client, address, resources
        self._waiting: deque[list[Job]] = deque()
        self._running: dict[Future[list[Score | str]], tuple[str, list[Job]]] = {}
        self._usable: set[str] = set()
        self._refused: set[str] = set()
        self._paused: dict[str, bool] = {}  # for memory; and whether a task that it had begun still runs
        self._last_poll = -_POLL_SECONDS
        self._last_staffed = time.monotonic()
        self._has_results = self._said_waiting = False

    @property
    def slots(self) -> int:
        return len(self._usable)

    def submit(self, batch: list[Job]) -> None:
        self._waiting.append(batch)

    def next_finished(self) -> Finished:
        while True:
            # Results that have arrived come first, so that they are stored even if the scheduler has gone.
            for future in [future for future in self._running if future.done() and not future.cancelled()]:
                if finished := self._collect(future):
                    return finished
            self._poll()
            for future, (worker, batch) in list(self._running.items()):
                if (worker not in self._usable and not self._paused.get(worker)) or future.cancelled():
                    del self._running[future]
                    with self._talking():
                        future.cancel()
                    if worker not in self._paused:
                        return batch, None
                    self._waiting.appendleft(batch)
            self._assign()
            if self._running:
                wait(self._running, _POLL_SECONDS, FIRST_COMPLETED)
            else:
                self._wait_for_a_worker()

    def close(self) -> None:
        self._resources.close()

    def _collect(self, future: Future[list[Score | str]]) -> Finished | None:
        from distributed import KilledWorker

        worker, batch = self._running.pop(future)
        error = future.exception()
        if error is None:
            self._has_results = True
            return batch, future.result()
        if isinstance(error, KilledWorker | OSError):
            return batch, None
        # A fit's own errors are among the outcomes, so this worker cannot run our code.
        reason = str(error) if isinstance(error, RledError) else f"{type(error).__name__}: {error}"
        say(f"warning: the worker {worker} is refused: {reason}")
        self._refused.add(worker)
        self._usable.discard(worker)
        self._waiting.appendleft(batch)
        return None

    def _poll(self) -> None:
        if time.monotonic() - self._last_poll >= _POLL_SECONDS:
            with self._talking():
                identity = self._client.sync(self._client.scheduler.identity, callback_timeout=self._settings.patience)
            workers = {name: each for name, each in identity["workers"].items() if name not in self._refused}
            self._paused = {
                name: bool(each["metrics"].get("task_counts", {}).get("executing"))
                for name, each in workers.items()
                if each["status"] == "paused"
            }
            self._usable = workers.keys() - self._paused.keys()
            self._last_poll = time.monotonic()
        if self._usable or self._running:
            self._last_staffed = time.monotonic()

    def _assign(self) -> None:
        idle = self._usable - {worker for worker, _ in self._running.values()}
        while idle and self._waiting:
            worker, batch = idle.pop(), self._waiting.popleft()
            parcel = pack(batch)
            with self._talking(), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")  # an MDP from a file may be large
                future = self._client.get_executor(workers=[worker], pure=False).submit(pickle.loads, parcel)
            self._running[future] = worker, batch

    def _wait_for_a_worker(self) -> None:
        waited = time.monotonic() - self._last_staffed
        if self._refused and not (self._has_results or self._paused) and waited > self._settings.timeout:
            raise RledError(f"every worker of {self._address} was refused; install the driver's code and restart them")
        if waited > self._settings.patience:
            why = "; those that are paused for memory need a restart or a higher limit" if self._paused else ""
            raise RledError(
                f"{self._address} had no usable worker for backend.patience={self._settings.patience:g} s{why}"
            )
        if waited > self._settings.timeout and not self._said_waiting:
            say(f"waiting for a worker to join {self._address}")
            self._said_waiting = True
        time.sleep(_POLL_SECONDS)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        lost = RledError(f"lost the Dask scheduler at {self._address}; run the same command again to resume")
        if self._client.status != "running":
            raise lost
        try:
            yield
        except Exception as error:  # a client that loses its scheduler in mid-call fails in many ways
            raise lost from error


@contextmanager
def _client(address: str, timeout: float) -> Iterator[Any]:
    from distributed import Client

    try:
        asyncio.run(_shake_hands(address, timeout))
        client = Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        reason = str(error) or f"no answer within backend.timeout={timeout:g} s"
        raise RledError(f"backend.address={address}: cannot reach a Dask scheduler ({reason})") from None
    try:
        yield client
    finally:
        with suppress(OSError):  # the scheduler is gone or silent
            client.close(timeout=timeout)


async def _shake_hands(address: str, timeout: float) -> None:
    """A client's timeout does not cover its handshake: it waits for ever on a port that accepts and is silent."""
    from distributed import Security
    from distributed.comm import connect

    async with asyncio.timeout(timeout):
        connection = await connect(address, timeout, **Security().get_connection_args("client"))
    connection.abort()


@contextmanager
def _local_cluster(n_workers: int) -> Iterator[str]:
    from distributed import LocalCluster

    with ExitStack() as running:
        with ctrl_c_blocked():
            cluster = LocalCluster(
                host="127.0.0.1",
                n_workers=n_workers,
                threads_per_worker=1,
                memory_limit=0,  # near a limit Dask pauses a worker, which would never free anything
                env=ONE_THREAD,
                dashboard_address=_ANY_LOOPBACK_PORT,
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            running.enter_context(cluster)
        yield cluster.scheduler_address


@contextmanager
def _without_dasks_logs() -> Iterator[None]:
    """Dask logs each lost connection with a traceback. We report what matters in a line."""
    from distributed.utils import silence_logging_cmgr

    with silence_logging_cmgr(logging.CRITICAL + 1):
        yield
