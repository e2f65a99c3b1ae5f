"""Talking to a terminal: messages and progress on standard error, and endings without a traceback."""

import errno
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any, TypeVar

from rled.errors import RledError

Item = TypeVar("Item")
_QUIET_SECONDS = 2
_BAR = "{l_bar}{bar}| {n:,}/{total:,} in {elapsed}, {remaining} left"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def progress_bar(total: int, label: str, delay: float = 0) -> Any:
    """A bar with the time left. In a log file it is redrawn only now and then."""
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(
        total=total, desc=label, bar_format=_BAR, delay=delay, mininterval=interval, smoothing=0.05, dynamic_ncols=True
    )


def show_if_slow(steps: Sequence[Item], label: str) -> Iterator[Item]:
    """Yield the steps, with a bar once they have taken a while."""
    with progress_bar(len(steps), label, delay=_QUIET_SECONDS) as bar:
        for step in steps:
            yield step
            bar.update()


def print_in_utf8() -> None:
    """A pipe on Windows is cp1252, which lacks most users' letters."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")


def exit_status(command: Callable[[], int | None]) -> int:
    """Run a command. Bad input gives 2; Ctrl-C and SIGTERM unwind it, so that it cleans up, and give 128 + n."""

    def stop(number: int, frame: FrameType | None) -> None:
        raise KeyboardInterrupt(number)

    print_in_utf8()
    previous = signal.signal(signal.SIGTERM, stop)
    try:
        status = command() or 0
        sys.stdout.flush()
        return status
    except RledError as error:
        say(f"error: {error}")
        return 2
    except MemoryError:
        say("error: out of memory; try fewer rows or columns")
        return 1
    except KeyboardInterrupt as interrupt:
        say("stopped")
        return 128 + (interrupt.args[0] if interrupt.args else signal.SIGINT)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # there the reader, such as `head`, has had enough
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            say(f"error: cannot write the output: {error.strerror}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
