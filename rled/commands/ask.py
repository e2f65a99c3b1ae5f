"""Write the states that are most worth an expert's answer, as a table to fill in."""

import argparse

from rled.commands import flags
from rled.commands.spreadsheet import check_csv_name, csv_text
from rled.console import say
from rled.files import write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--n", type=int, default=20, help="how many (default: 20)")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument("--demos", metavar="TABLE", help="what the expert has answered already")
    flags.add_judged_log(parser)


def main(options: argparse.Namespace) -> None:
    from rled.api.ask import ask
    from rled.io.outputs import check_outputs

    check_outputs([options.output], [options.policy, options.log, options.demos])
    check_csv_name(options.output)
    frame = ask(
        options.policy, options.log, n=options.n, demos=options.demos, seed=options.seed, **flags.columns_of(options)
    )
    text = csv_text(frame.to_dict("list"))
    if options.output:
        write_text(options.output, text)
        say(f"{len(frame)} states written to {options.output}; fill in the actions, and pass it to `fit` as --demos")
    else:
        print(text, end="")
