"""Write a policy's action for each row of a table, as CSV."""

import argparse
import sys
from typing import Any

from rled.commands import flags
from rled.commands.spreadsheet import check_csv_name, csv_text
from rled.console import say
from rled.files import write_text
from rled.io.options import SPELLING

_ROWS_CHECKED = 5000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", help="a file from `rled fit`")
    parser.add_argument("table", metavar="states", help="a table with the policy's state columns; others are ignored")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument("--scores", action="store_true", help="add a column for each action")
    parser.add_argument("--stage", type=int, metavar="N", help="for a policy of several stages: which one, from 1 up")
    flags.add_list(parser, ["--keep"], "columns to carry through, such as an id")
    parser.add_argument("--explain", action="store_true", help="add the runner-up, the lead over it and the reasons")
    parser.add_argument(
        "--explore", type=float, default=0.0, metavar="CHANCE", help="of a random action, which is recorded"
    )
    parser.add_argument("--seed", type=int, help="repeat the same random draws (default: fresh ones)")
    flags.add_limits(parser)
    flags.add_columns(parser, ["state", "allowed_actions", "allowed_flags", *SPELLING])


def main(options: argparse.Namespace) -> None:
    import numpy as np

    from rled.api.decide import Request, decide
    from rled.api.policy import Decider, load, read_queries, spread
    from rled.io.outputs import check_outputs

    check_outputs([options.output], [options.policy, options.table])
    check_csv_name(options.output)
    policy = load(options.policy)
    queries, decider = (
        read_queries(policy, options.table, flags.columns_of(options), options.stage, options.keep or ()),
        Decider.of(policy),
    )
    for line in [*queries.left_out, *(f"warning: {warning}" for warning in queries.warnings)]:
        say(line)

    if count := (~decider.scores(queries.states[:_ROWS_CHECKED]).any(axis=1)).sum():
        rows = f"{count:,} of the {f'first {_ROWS_CHECKED:,} ' * (len(queries.states) > _ROWS_CHECKED)}rows"
        say(f"note: the policy scores every action 0 in {rows}, as in states it has not seen; its choice is arbitrary")

    request = Request(
        options.keep or (),
        options.explain,
        **flags.limits_of(options),
        explore=options.explore,
        seed=options.seed,
        decimal=options.decimal,
    )
    decided = decide(decider, queries, request)
    for line in [*(f"note: {note}" for note in decided.notes), *(f"warning: {text}" for text in decided.warnings)]:
        say(line)
    schema = decider.about.schema
    columns: dict[str, list[Any]] = dict(decided.kept)
    for name, values in decided.columns.items():
        labelled = {"action": schema.settings(), "runner_up": {name: list(schema.actions)}}.get(name, {})
        cells = {column: np.array([*map(str, labels), ""], dtype=object)[values] for column, labels in labelled.items()}
        for column, own in (cells or {name: values.astype(object)}).items():
            columns[column] = spread(own, queries.valid, None).tolist()
    if options.scores:
        scores = spread(decider.scores(queries.states), queries.valid, float("nan"))
        for label, values in zip(schema.actions, scores.T, strict=True):
            columns[f"score_{label}"] = values.tolist()
    text = csv_text(columns)
    if options.output:
        write_text(options.output, text)
        say(f"{queries.valid.sum():,} actions written to {options.output}")
    else:
        sys.stdout.write(text)
