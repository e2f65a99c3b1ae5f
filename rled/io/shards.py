"""A log that is too long to hold, dealt into shards of whole units. Each shard is a seeded sample of the log."""

import math
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rled.arrays import Ints
from rled.data.index import Hashes, scramble
from rled.errors import RledError
from rled.io.actions import MAX_ACTIONS
from rled.io.cells.cells import Cells
from rled.io.cells.numbers import NumberReader
from rled.io.proposals.private import can_be_unit, looks_like_an_id
from rled.io.roles.roles import find_role, require, twin_of
from rled.io.roles.units import choose_unit
from rled.io.sources.scanning import Scan
from rled.io.sources.several import stacked
from rled.io.spec import Spec
from rled.io.table import Fetch, Sampling, Size, Table
from rled.io.text import loose, quoted

MAX_SCANNED_ROWS = 1_000_000_000
SHARD = Size(1_000_000, 30_000_000)
_FEWEST_KEYS = 200  # in a shard; with fewer, it would show too little of the log
_STRETCH = 1000


@dataclass(frozen=True)
class _Key:
    """What stays whole: a `noun` for it, and a way to number it through a scan's parts, which starts anew each call."""

    noun: str
    numbering: Callable[[], Callable[[Table], Hashes]]
    column: str | None = None
    splits_units: bool = False


def sample_of(scan: Scan, spec: Spec, seed: int, shard: int) -> Table:
    """One `shard`, where -1 is the last. Units stay whole if there are enough of them, and else episodes do."""
    if (n_rows := scan.count_rows()) > MAX_SCANNED_ROWS:
        raise RledError(f"{scan.name} has more than the limit of {MAX_SCANNED_ROWS:,} rows")
    with closing(scan.parts()) as parts:
        first = next(parts)
    n_shards = max(math.ceil(n_rows / SHARD.rows_of(len(first.columns))), 2)

    def sample_by(unit: str | None) -> Table:
        *keys, last = _keys(first, unit, spec)
        for key in (*keys, last):
            shards = _Shards(scan, key, n_shards, seed, spec)
            table = shards.only(shard % n_shards, most_rows=math.inf if key is last else 3 * n_rows / n_shards)
            if table is not None:
                sampling = Sampling(n_rows, len(table), key.noun, key.column, frozenset(shards.actions), None)
                others = None if key.splits_units else partial(shards.all_but, shard % n_shards, sampling)
                return replace(table, sampling=replace(sampling, others=others))
        raise RledError(f"{scan.name} has too few rows with a value")

    # A file's first rows may not show that an id repeats, as where it is sorted by date. A sample does.
    guess = _unit_in(first, spec)
    table = sample_by(guess)
    unit = _unit_in(table, spec)
    return table if unit in (guess, None) else sample_by(unit)


@dataclass(frozen=True)
class _Shards:
    """`actions` gathers the labels that it meets, since a shard may lack a rare one."""

    scan: Scan
    key: _Key
    count: int
    seed: int
    spec: Spec
    actions: set[str] = field(default_factory=set)

    def only(self, shard: int, most_rows: float) -> Table | None:
        """None if its keys are too few, or hold too many rows."""
        pieces, keys = [], []
        for part, own_keys, shards in self._dealt(self.count):
            pieces.append(self._rows(part, np.flatnonzero(shards == shard)))
            if (column := find_role(part, "action", self.spec.action)) and part[column].n_distinct <= MAX_ACTIONS:
                self.actions.update(part[column].coded[0])
            keys.append(np.unique(own_keys[shards == shard]))
            if sum(map(len, pieces)) > most_rows:
                return None
        is_enough = len(np.unique(np.concatenate(keys))) >= (_FEWEST_KEYS if most_rows < math.inf else 1)
        return stacked(self.scan.name, pieces) if is_enough else None

    def all_but(self, shard: int, sampling: Sampling) -> Iterator[Table]:
        """One more scan deals the rows into private temporary files, which are then read one at a time.

        Each holds half a shard, since the sample stays in memory beside it.
        """
        with tempfile.TemporaryDirectory() as folder:
            n_halves, n_parts = 2 * self.count, 0
            paths = {half: Path(folder, str(half)) for half in range(n_halves) if half % self.count != shard}
            for part, _, halves in self._dealt(n_halves):
                n_parts += 1
                for half, path in paths.items():
                    with path.open("ab") as file:
                        pickle.dump(self._rows(part, np.flatnonzero(halves == half)), file)
            for path in paths.values():
                with path.open("rb") as file:
                    table = stacked(self.scan.name, [pickle.load(file) for _ in range(n_parts)])
                path.unlink()
                yield replace(table, sampling=replace(sampling, n_kept=len(table)))

    def _dealt(self, n_heaps: int) -> Iterator[tuple[Table, Hashes, Ints]]:
        number, salt = self.key.numbering(), scramble(np.array([self.seed % 2**64], dtype=np.uint64))
        for part in self.scan.parts():
            keys = number(part)
            yield part, keys, (scramble(keys ^ salt) % np.uint64(n_heaps)).astype(int)

    def _rows(self, part: Table, rows: Ints) -> Table:
        """Ignored columns are never converted."""
        ignored = set(map(loose, self.spec.ignore))
        blanks = Cells.of_text(pa.repeat("", len(rows)))
        held: dict[str, Fetch] = {name: blanks if loose(name) in ignored else part[name][rows] for name in part.columns}
        places = part.places[rows]
        misfits = {place: part.misfits[place] for place in np.intersect1d(places, list(part.misfits)).tolist()}
        return replace(part, held=held, places=places, misfits=misfits, skipped=Counter())


def _unit_in(table: Table, spec: Spec) -> str | None:
    if spec.unit:
        return require(table, spec.unit, "for --unit")
    named = {
        find_role(table, "episode", spec.episode),
        *map(table.find, (*spec.ignore, *spec.state, *spec.categorical)),
    }
    ids = [
        name
        for name in table.columns
        if name not in named and looks_like_an_id(name, table[name]) and can_be_unit(table[name])
    ]
    return choose_unit(table, ids) if ids else None


def _keys(first: Table, unit: str | None, spec: Spec) -> list[_Key]:
    """From the coarsest to the finest, by the table's `first` rows. The last always serves."""
    roles = {
        role: find_role(first, role, getattr(spec, role)) for role in ("episode", "step", "terminated", "truncated")
    }
    keys = []
    if roles["episode"]:
        keys.append(_Key("whole episodes", partial(_by_label, roles["episode"])))
    flags = [name for role in ("terminated", "truncated") if (name := roles[role])]
    if flags or roles["step"]:
        keys.append(_Key("whole episodes", partial(_by_ends, flags, roles["step"], spec)))
    is_linked = any(roles.values()) or spec.next_state or any(twin_of(first, name) for name in first.columns)
    keys.append(_Key("stretches of rows" if is_linked else "rows", partial(_by_position, _STRETCH if is_linked else 1)))
    if unit is None:
        return keys
    return [
        _Key(f"whole units of {quoted(unit)}", partial(_by_label, unit), unit),
        *(replace(key, splits_units=True) for key in keys),
    ]


def _by_label(column: str) -> Callable[[Table], Hashes]:
    """A row with no label goes alone."""

    def number(part: Table) -> Hashes:
        coded = pc.utf8_lower(part[column].array.cast(pa.string()).fill_null("")).combine_chunks().dictionary_encode()
        hashes = pd.util.hash_array(coded.dictionary.to_numpy(zero_copy_only=False), categorize=False)
        return np.where(part[column].blanks, part.places.astype(np.uint64), hashes[coded.indices.to_numpy()])

    return number


def _by_position(length: int) -> Callable[[Table], Hashes]:
    return lambda part: (part.places // length).astype(np.uint64)


def _by_ends(flags: list[str], step: str | None, spec: Spec) -> Callable[[Table], Hashes]:
    """An episode starts after a row that one of the `flags` marks, or where the `step` stops rising."""
    count, has_ended, last_step = 0, False, np.nan

    def number(part: Table) -> Hashes:
        nonlocal count, has_ended, last_step
        numbers = NumberReader(part, spec.decimal)
        ends = np.append(has_ended, sum((numbers.read(name) == 1 for name in flags), np.zeros(len(part))) > 0)
        steps = np.append(last_step, numbers.read(step) if step else np.full(len(part), np.nan))
        episodes = np.cumsum(np.append(count, ends[:-1] | (np.diff(steps) <= 0)))
        count, has_ended, last_step = episodes[-1], ends[-1], steps[-1]
        return episodes[1:].astype(np.uint64)

    return number
