"""Files that are too long to hold, read a part at a time: CSV and its relatives, Parquet and Feather."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from rled.io.sources import delimited, typed_files
from rled.io.sources.episode_names import with_episode_names
from rled.io.sources.header import Wanted
from rled.io.sources.opening import Source, delimited_text, open_table, reading
from rled.io.sources.several import check_columns, files_of, numbered, partitions_of, with_constants
from rled.io.sources.typed_files import ARROW_KINDS
from rled.io.table import Size, Table, TooLarge

PART = Size(250_000, 4_000_000)


@dataclass(frozen=True, eq=False)
class Scan:
    """The `files` of one table, each with the `constants` that its folders' names give."""

    files: list[str]
    constants: list[dict[str, str]]
    wanted: Wanted

    @property
    def name(self) -> str:
        return self.files[0] + (f" and {len(self.files) - 1:,} more" if self.files[1:] else "")

    def parts(self) -> Generator[Table, None, None]:
        """Each knows where its rows stand in the files."""
        first = None
        for number, (file, constants) in enumerate(zip(self.files, self.constants, strict=True)):
            for part in self._parts_of(file):
                part = with_episode_names(with_constants(part, constants), self.wanted.spec)
                first = part if first is None else first
                check_columns(first, part)
                yield numbered(part, number, self.files) if self.files[1:] else part

    def count_rows(self) -> int:
        """In a text, every line but one counts."""
        total = 0
        for file in self.files:
            with reading(file, self.wanted.spec.encoding):
                text = delimited_text(file, self.wanted)
                total += text.count_lines() - 1 if text else typed_files.count_rows(Path(file), _kind(file))
        return total

    def _parts_of(self, file: str) -> Iterator[Table]:
        with reading(file, self.wanted.spec.encoding):
            if text := delimited_text(file, self.wanted):
                yield from delimited.parts_of(text, self.wanted, PART)
            else:
                yield from typed_files.arrow_parts(Path(file), _kind(file), self.wanted, PART)


def open_or_scan(source: Source, name: str, wanted: Wanted, most: Size) -> Table | Scan:
    """The whole table, unless it is larger than `most` and can be scanned."""
    is_row = wanted.needed is not None and isinstance(source, list | tuple)
    files = [] if is_row else files_of(source)
    if not (files and all(_can_scan(file, wanted) for file in files)):
        return open_table(source, name, wanted)
    try:
        return open_table(source, name, replace(wanted, most=most))
    except TooLarge:
        return Scan(files, partitions_of(source, files), wanted)


def _kind(file: str) -> str:
    return ARROW_KINDS[Path(file).suffix.lower()]


def _can_scan(file: str, wanted: Wanted) -> bool:
    """A pipe can be read only once."""
    if not Path(file).is_file():
        return False
    with reading(file):
        return Path(file).suffix.lower() in ARROW_KINDS or delimited_text(file, wanted) is not None
