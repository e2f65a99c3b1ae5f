"""Write a policy's action for each row of a table, as CSV."""

import argparse
import csv
import io
import re
import sys
from pathlib import Path
from typing import Any

from rled.commands import flags
from rled.console import say
from rled.errors import RledError
from rled.files import write_text
from rled.io.options import SPELLING

_ROWS_CHECKED = 5000
_FORMULA = re.compile(r"[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-][0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", help="a file from `rled fit`")
    parser.add_argument("table", metavar="states", help="a table with the policy's state columns; others are ignored")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument("--scores", action="store_true", help="add a column for each action")
    parser.add_argument("--stage", type=int, metavar="N", help="for a policy of several stages: which one, from 1 up")
    flags.add_columns(parser, ["state", "allowed_actions", *SPELLING])


def main(options: argparse.Namespace) -> None:
    from rled.api.policy import Decider, load, read_queries, spread

    flags.check_outputs([options.output], [options.policy, options.table])
    if options.output and Path(options.output).suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv"):
        raise RledError(f"{options.output}: the actions are written as CSV, so give the file the ending .csv")
    policy = load(options.policy)
    queries, decider = read_queries(policy, options.table, flags.columns_of(options), options.stage), Decider.of(policy)
    for line in [*queries.left_out, *(f"warning: {warning}" for warning in queries.warnings)]:
        say(line)

    if count := (~decider.scores(queries.states[:_ROWS_CHECKED]).any(axis=1)).sum():
        rows = f"{count:,} of the {f'first {_ROWS_CHECKED:,} ' * (len(queries.states) > _ROWS_CHECKED)}rows"
        say(f"note: the policy scores every action 0 in {rows}, as in states it has not seen; its choice is arbitrary")

    labels = [*(as_text(str(label)) for label in policy.actions), ""]
    actions = spread(decider.act(queries.states, queries.allowed), queries.valid, -1)
    columns: dict[str, list[Any]] = {"action": [labels[action] for action in actions.tolist()]}
    if options.scores:
        scores = spread(decider.scores(queries.states), queries.valid, float("nan"))
        for label, values in zip(policy.actions, scores.T, strict=True):
            columns[f"score_{label}"] = [value if value == value else "" for value in values.tolist()]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    if options.output:
        write_text(options.output, text.getvalue())
        say(f"{queries.valid.sum():,} actions written to {options.output}")
    else:
        sys.stdout.write(text.getvalue())


def as_text(label: str) -> str:
    """An apostrophe keeps a spreadsheet from running the label as a formula."""
    return f"'{label}" if _FORMULA.match(label) and not _NUMBER.fullmatch(label) else label
