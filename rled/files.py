"""Where our own files are, and writing a file so that a crash or a full disk leaves the earlier one whole."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rled.errors import RledError

_LINK = Path(__file__).with_name("conf")
CONF = _LINK if _LINK.is_dir() else _LINK.parents[1] / "conf"
"""Our YAML files. In a checkout without symbolic links, rled/conf is a text file."""

PARTIAL_SUFFIX = ".partial"
_ABANDONED_SECONDS = 3600


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` once the block ends without an error."""
    target = Path(os.path.realpath(path))  # write through a link rather than over it
    partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if Path(path).exists() and not Path(path).is_file():  # a device or a pipe must not be renamed over
            with Path(path).open("wb") as file:
                yield file
            return
        with partial.open("xb") as file:
            if target.exists():  # before there is anything to read
                _copy_permissions(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise RledError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _copy_permissions(source: Path, target: Path) -> None:
    if hasattr(os, "chown"):
        for owner in (-1, source.stat().st_uid):  # anyone may pass a file to their own group, and only root to others
            with suppress(PermissionError):
                os.chown(target, owner, source.stat().st_gid)
    shutil.copymode(source, target)


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def remove_abandoned(folder: Path) -> None:
    """Remove the temporary files that killed processes left below `folder`. A recent one may still be in use."""
    for partial in folder.rglob(f".*{PARTIAL_SUFFIX}"):
        with suppress(OSError):
            if partial.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                partial.unlink()


def check_replaceable(path: Path, text: str) -> None:
    """A file that holds something else may be the user's own work."""
    if path.is_file() and path.read_bytes() != text.encode():
        raise RledError(f"{path} exists; choose another place with -o, or write over it with --force")
