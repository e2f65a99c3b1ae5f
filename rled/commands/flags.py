"""The flags that the commands on tables share."""

import argparse
import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import Any

from rled.data.tables.options import TableOptions, flag
from rled.errors import RledError


def add_tables(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--demos", metavar="TABLE", help="the expert's decisions: CSV, TSV, Parquet, xlsx or Minari")
    parser.add_argument("--log", metavar="TABLE", help="ordinary decisions, with their rewards and what followed")
    parser.add_argument("--gamma", type=float, default=0.99, help="the discount for each step (default: 0.99)")


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same result (default: 0)")


def add_settings(parser: argparse.ArgumentParser, whose: str) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=f"change a setting of {whose}")


def add_list(parser: Any, name: str, meaning: str, metavar: str = "A,B") -> None:
    """A flag that takes names with commas between them, and may be given several times."""
    parser.add_argument(name, action="extend", type=lambda text: text.split(","), metavar=metavar, help=meaning)


def add_columns(parser: argparse.ArgumentParser, only: Collection[str] = ()) -> None:
    group = parser.add_argument_group("columns and spelling")
    for option in dataclasses.fields(TableOptions):
        if only and option.name not in only:
            continue
        name, meaning = flag(option.name), option.metadata["help"].replace("%", "%%")
        if option.default is False:
            group.add_argument(name, action="store_true", help=meaning)
        elif option.default == ():
            add_list(group, name, meaning)
        else:
            group.add_argument(name, metavar=option.metadata["metavar"], help=meaning)


def columns_of(options: argparse.Namespace) -> dict[str, Any]:
    values = {option.name: getattr(options, option.name, None) for option in dataclasses.fields(TableOptions)}
    return {name: value for name, value in values.items() if value}


def check_outputs(outputs: Collection[str | None], inputs: Collection[str | None]) -> None:
    """Refuse, before any work, to write over an input, over another output or over a folder."""
    taken = {Path(path).resolve() for name in filter(None, inputs) for path in (name, name.partition("#")[0])}
    for name in filter(None, outputs):
        if Path(name).resolve() in taken:
            raise RledError(f"{name} is named twice, and would be written over; choose another name for the output")
        if Path(name).is_dir():
            raise RledError(f"cannot write {name}: it is a folder")
        taken.add(Path(name).resolve())
