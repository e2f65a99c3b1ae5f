"""Learn a policy from demonstrations, a log, or both."""

import argparse

from rled.commands import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_tables(parser)
    parser.add_argument("-o", "--output", default="policy.rled", metavar="FILE", help="default: policy.rled")
    parser.add_argument("--algo", metavar="NAME", help="a learner's name or YAML file (default: guided)")
    flags.add_settings(parser, "the learner")
    flags.add_seed(parser)
    features = parser.add_argument_group("in place of a reward, for mwal, lpal and projection")
    flags.add_list(features, "--more-is-better", "columns of which more is better")
    flags.add_list(features, "--less-is-better", "columns of which less is better")
    flags.add_columns(parser)


def main(options: argparse.Namespace) -> None:
    from rled.api.choices import parse_settings
    from rled.api.fitting import fit

    flags.check_outputs([options.output], [options.demos, options.log])
    policy = fit(
        options.demos,
        options.log,
        algo=options.algo,
        gamma=options.gamma,
        seed=options.seed,
        settings=parse_settings(options.set),
        more_is_better=options.more_is_better or (),
        less_is_better=options.less_is_better or (),
        **flags.columns_of(options),
    )
    policy.save(options.output)
    print(f"Policy written to {options.output}")
