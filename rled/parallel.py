"""Work side by side, on threads: NumPy, LightGBM and our compiled loops all release the interpreter.

Work is cut into the same pieces whatever the number of cores, and each piece runs on one. So no result depends on it.
"""

import numbers
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import TypeVar, cast

from rled.errors import RledError

Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")
_MOST_JOBS = 1024


@dataclass(frozen=True)
class _Crew:
    """The threads beside the caller's own, if any."""

    pool: ThreadPoolExecutor | None
    is_dismissed: threading.Event = field(default_factory=threading.Event)


_CREW: ContextVar[_Crew | None] = ContextVar("crew", default=None)
_FILTERS = threading.RLock()


@contextmanager
def on_cores(jobs: int | None = None) -> Iterator[None]:
    """Within it, `in_parallel` uses so many cores. None keeps to an enclosing block's, or else takes all."""
    from threadpoolctl import threadpool_limits

    if isinstance(jobs, bool) or not (
        jobs in (None, -1) or (isinstance(jobs, numbers.Integral) and 0 < jobs <= _MOST_JOBS)
    ):
        raise RledError(f"--jobs {jobs}: expected a number of cores, or -1 for all")
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1, "blas"))  # its sums differ with the number of its threads
        if jobs is not None or _CREW.get() is None:
            count = _n_cores() if jobs in (None, -1) else jobs
            crew = _Crew(stack.enter_context(ThreadPoolExecutor(count - 1)) if count > 1 else None)
            stack.callback(crew.is_dismissed.set)  # after Ctrl-C, threads stop at their next piece
            stack.callback(_CREW.reset, _CREW.set(crew))
        yield


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item. It must share no random generator between them. Outside `on_cores` they go in turn.

    The caller takes each piece that no thread has begun, so nested calls cannot wait for one another.
    """
    crew, items = _CREW.get(), list(items)
    if crew is None or crew.pool is None or len(items) < 2:
        return list(map(work, items))
    if crew.is_dismissed.is_set():
        raise CancelledError
    # The threads work from the last item back, and the caller from the first.
    futures = [crew.pool.submit(copy_context().run, work, item) for item in items[:0:-1]][::-1]
    try:
        results = [work(items[0])]
        for future, item in zip(futures, items[1:], strict=True):
            results.append(work(item) if future.cancel() else future.result())
        return results
    finally:
        for future in futures:
            future.cancel()


def both(first: Callable[[], Result], second: Callable[[], Other]) -> tuple[Result, Other]:
    """Two different jobs side by side. The first stays in the caller's thread."""
    one, other = in_parallel(lambda job: job(), [first, second])
    return cast(Result, one), cast(Other, other)


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    """Python's filters of warnings belong to all threads, so only one at a time may change them."""
    with _FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore", category)
        yield


def _n_cores() -> int:
    from joblib import cpu_count  # it heeds a container's quota

    return int(cpu_count())
