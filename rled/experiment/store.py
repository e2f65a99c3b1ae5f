"""The result store: a folder of JSON documents that are only ever added.

Each document is written whole under the name of its own digest. So a kill loses nothing that was stored, damage
shows, and runs that share the folder add to it without a lock.
"""

import hashlib
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import locket
import msgspec

from rled.console import say
from rled.errors import RledError
from rled.experiment.records import FORMAT, Batch, Results, Run
from rled.files import replacing

Document = TypeVar("Document", Batch, Run)
_FOLDERS = {Batch: "batches", Run: "runs"}
MAX_DOCUMENT_BYTES = 256 * 2**20


class _Versioned(msgspec.Struct):
    format: int


class Store:
    def __init__(self, out: str | Path) -> None:
        self.folder = Path(out) / "store"

    @classmethod
    def existing(cls, out: str | Path) -> "Store":
        if not (store := cls(out)).folder.is_dir():
            raise RledError(f"{out} holds no result store; give the folder that a run had as `out`")
        return store

    def add(self, document: Batch | Run) -> None:
        content = msgspec.json.encode(document)
        with replacing(self.folder / _FOLDERS[type(document)] / _name_of(content)) as file:
            file.write(content)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Runs that share the store report in turn, so that an older view never replaces a newer one."""
        path = self.folder / "report.lock"
        with ExitStack() as held:
            try:
                held.enter_context(locket.lock_file(path))
            except OSError as error:
                raise RledError(f"cannot write {path}: {error.strerror}") from error
            yield

    def results(self) -> Iterator[Results]:
        for batch in self._read(Batch):
            yield from batch.results

    def runs(self) -> list[Run]:
        """Oldest first."""
        return sorted(self._read(Run), key=lambda run: (run.sequence, run.started))

    def _read(self, kind: type[Document]) -> Iterator[Document]:
        for path in sorted((self.folder / _FOLDERS[kind]).glob("[!.]*.json")):
            try:
                yield _decode(path, kind)
            except FileNotFoundError:  # another run has just set it aside
                continue
            except OSError as error:
                raise RledError(f"cannot read {path}: {error.strerror}") from error
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                self._set_aside(path, str(error))

    def _set_aside(self, path: Path, reason: str) -> None:
        damaged = self.folder / "damaged"
        say(f"warning: {path} is damaged ({reason}); it goes to {damaged}, and a rerun computes what it held")
        with suppress(OSError):  # another run may have moved it first
            damaged.mkdir(exist_ok=True)
            path.replace(damaged / path.name)


def _decode(path: Path, kind: type[Document]) -> Document:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # reading a pipe would never end
        raise msgspec.DecodeError("it is not a file")
    if status.st_size > MAX_DOCUMENT_BYTES:
        raise msgspec.DecodeError("far larger than any that rled writes")
    content = path.read_bytes()
    if path.name != _name_of(content):
        raise msgspec.DecodeError("its content does not match its checksum")
    if (version := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
        raise RledError(f"{path} has the format {version}, from a newer rled; this one reads up to {FORMAT}")
    return msgspec.json.decode(content, type=kind)


def _name_of(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:32]}.json"
