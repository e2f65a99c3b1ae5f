"""Checks on where results go, before any work."""

import os
from collections.abc import Iterable
from pathlib import Path

from rled.errors import RledError
from rled.io.sources.opening import Source, files_of


def check_outputs(outputs: Iterable[str | os.PathLike[str] | None], inputs: Iterable[Source]) -> None:
    """Refuse to write over an input, over another output or over a folder, or below a file."""
    names = [name for source in inputs for name in files_of(source)]
    taken = {os.path.realpath(path) for name in names for path in (name, name.partition("#")[0])}
    for name in map(os.fsdecode, filter(None, outputs)):
        if os.path.realpath(name) in taken:
            raise RledError(f"{name} is named twice, and would be written over; choose another name for the output")
        if os.path.isdir(name):  # noqa: PTH112
            raise RledError(f"cannot write {name}: it is a folder")
        if file := next(filter(os.path.isfile, Path(name).parents), None):
            raise RledError(f"cannot write {name}: {file} is a file, not a folder")
        taken.add(os.path.realpath(name))
