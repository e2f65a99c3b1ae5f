"""Show how the tables are read and what is still open, and write that as a spec. Nothing is fitted."""

import argparse

from rled.commands import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_tables(parser)
    parser.add_argument("-o", "--output", default="spec.yaml", metavar="FILE", help="default: spec.yaml")
    parser.add_argument("--force", action="store_true", help="write over a spec that --spec does not name")
    flags.add_seed(parser)
    flags.add_columns(parser)


def main(options: argparse.Namespace) -> None:
    from pathlib import Path

    from rled.api.inspect import inspect
    from rled.data.questions import numbered
    from rled.files import check_replaceable
    from rled.io.outputs import check_outputs

    check_outputs([options.output], [options.demos, options.log, options.events])
    spec = inspect(options.demos, options.log, gamma=options.gamma, seed=options.seed, **flags.columns_of(options))
    print(f"Still open:\n\n{numbered(spec.questions)}\n" if spec.questions else "No question is open.")
    is_own = options.spec and Path(options.spec).resolve() == Path(options.output).resolve()
    if not (options.force or is_own):
        check_replaceable(Path(options.output), str(spec))
    spec.save(options.output)
    print(f"Spec written to {options.output}")
