"""Zip files of .npy arrays, such as .npz files and policy files, read without trusting what they declare."""

import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from rled.errors import RledError
from rled.files import replacing

MAX_UNPACKED_BYTES = 2**30
MAX_ENTRIES = 100_000
_BEST_DEFLATE_RATIO = 1100
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, TypeError, RuntimeError, SyntaxError, OverflowError)


def read_arrays(path: str | Path, without: Collection[str] = ()) -> dict[str, NDArray[Any]]:
    """Each `name.npy` under its name. Any other entry comes as an array of its bytes. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_sizes(archive, path)
            entries = {entry.filename.removesuffix(".npy"): entry for entry in archive.infolist()}
            return {name: _read(archive, entry) for name, entry in entries.items() if name not in without}
    except RledError:
        raise
    except (*_DAMAGE, tokenize.TokenError) as error:
        raise RledError(f"{path} is truncated, damaged or another kind of file ({error})") from None
    except OSError as error:
        raise RledError(f"cannot read {path}: {error.strerror or error}") from None


def write_arrays(path: str | Path, entries: Mapping[str, NDArray[Any] | bytes]) -> None:
    """The same entries give the same bytes."""
    if sum(len(value) if isinstance(value, bytes) else value.nbytes for value in entries.values()) > MAX_UNPACKED_BYTES:
        raise RledError(f"cannot write {path}: it would pass the limit of {MAX_UNPACKED_BYTES >> 20} MiB")
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, value in entries.items():
            if not isinstance(value, bytes):
                buffer = io.BytesIO()
                npy.write_array(buffer, np.ascontiguousarray(value).reshape(value.shape), allow_pickle=False)
                name, value = f"{name}.npy", buffer.getvalue()
            archive.writestr(zipfile.ZipInfo(name), value, zipfile.ZIP_DEFLATED, compresslevel=1)


def check_sizes(archive: zipfile.ZipFile, path: str | Path) -> None:
    """Refuse an archive that would unpack to too much, or that claims more than it can hold."""
    entries = archive.infolist()
    unpacked = sum(entry.file_size for entry in entries)
    if len(entries) > MAX_ENTRIES or unpacked > MAX_UNPACKED_BYTES:
        raise RledError(
            f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB or {MAX_ENTRIES:,} parts"
        )
    if unpacked > _BEST_DEFLATE_RATIO * Path(path).stat().st_size:
        raise zipfile.BadZipFile("it declares more data than it can hold")
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise zipfile.BadZipFile("it uses a compression other than deflate")


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(entry) as file:
        if not entry.filename.endswith(".npy"):
            return np.frombuffer(file.read(entry.file_size), dtype=np.uint8)
        _check_header(file, entry)
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _check_header(file: IO[bytes], entry: zipfile.ZipInfo) -> None:
    """numpy allocates what a header declares before it reads any data."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError(f"{entry.filename} holds pickled objects, which are never loaded")
    declared = math.prod(shape) * max(1, dtype.itemsize)
    if declared != entry.file_size - file.tell() or max(shape, default=0) > MAX_UNPACKED_BYTES:
        raise ValueError(f"{entry.filename} declares the shape {shape}, which its data does not fill")
