"""The `rled` command."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from rled import __version__, run
from rled.console import exit_status, print_in_utf8
from rled.parallel import on_cores

COMMANDS = (
    "sample",
    "inspect",
    "fit",
    "predict",
    "evaluate",
    "compare",
    "simplify",
    "export",
    "monitor",
    "ask",
    "trial-size",
    "report",
    "versus",
    "show",
    "bounds",
)
_ON_TABLES = ("inspect", "fit", "predict", "evaluate", "compare", "simplify", "monitor", "ask", "trial-size")


def main(arguments: Sequence[str] | None = None) -> int:
    print_in_utf8()
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if arguments[:1] == ["run"]:  # Hydra's overrides need a parser of their own
        return run.main(arguments[1:], prog="rled run")
    if arguments[:1] == ["-sc"]:  # a shell asks the line's first word for completions
        return run.main(arguments, prog="rled run")
    parser = argparse.ArgumentParser(
        prog="rled", description="Decision policies from a few expert demonstrations and a log, with no simulator."
    )
    parser.add_argument("--version", action="version", version=f"rled {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        command = importlib.import_module(f"rled.commands.{name.replace('-', '_')}")
        summary = str(command.__doc__).replace("%", "%%")
        subparser = subparsers.add_parser(name, help=summary, description=command.__doc__, allow_abbrev=False)
        command.add_arguments(subparser)
        if name in _ON_TABLES:
            subparser.add_argument(
                "--jobs", type=int, metavar="N", help="cores to use (default: all); no result depends on it"
            )
        subparser.set_defaults(command=command.main)
    subparsers.add_parser("run", help="Run experiments on environments with known answers.")
    options = parser.parse_args(arguments)

    def carry_out() -> int | None:
        with on_cores(options.jobs) if "jobs" in options else nullcontext():
            return options.command(options)

    return exit_status(carry_out)
