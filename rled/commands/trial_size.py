"""Say how many episodes a live test of a policy against today's practice needs."""

import argparse

from rled.commands import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--power", type=float, default=0.8, help="the chance of showing a true gain (default: 0.8)")
    parser.add_argument("--level", type=float, default=0.95, help="of the test's two-sided interval (default: 0.95)")
    parser.add_argument("--gain", type=float, help="the gain to detect (default: the estimated one)")
    flags.add_json(parser)
    flags.add_judged_log(parser)
    parser.set_defaults(report=None)


def main(options: argparse.Namespace) -> None:
    from rled.api.trial_size import trial_size

    settings = {name: getattr(options, name) for name in ("power", "level", "gain", "seed")}
    flags.print_result(trial_size(options.policy, options.log, **settings, **flags.columns_of(options)), options)
