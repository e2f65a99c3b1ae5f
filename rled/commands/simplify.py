"""Turn a policy into a few if/else rules, and say what value they give up."""

import argparse

from rled.commands import flags
from rled.console import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", default="rules.rled", metavar="FILE", help="default: rules.rled")
    parser.add_argument("--depth", type=int, default=3, help="the most questions before an action (default: 3)")
    flags.add_judged_log(parser)


def main(options: argparse.Namespace) -> None:
    from rled.api.simplify import simplify
    from rled.io.outputs import check_outputs

    check_outputs([options.output], [options.policy, options.log])
    rules = simplify(options.policy, options.log, depth=options.depth, seed=options.seed, **flags.columns_of(options))
    rules.save(options.output)
    print(rules)
    say(f"Rules written to {options.output}")
