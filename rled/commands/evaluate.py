"""Estimate a policy's value, with a 90% interval, from a log or in a Gymnasium environment."""

import argparse

from rled.commands import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", help="a file from `rled fit`")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--log", metavar="TABLE", help="episodes that did not train the policy")
    source.add_argument("--env", metavar="ID", help="a Gymnasium environment, such as CartPole-v1")
    parser.add_argument(
        "--episodes", type=int, default=100, metavar="N", help="how many to run in --env (default: 100)"
    )
    flags.add_seed(parser)
    flags.add_report(parser)
    flags.add_json(parser)
    flags.add_columns(parser)


def main(options: argparse.Namespace) -> None:
    from rled.api.evaluating import evaluate

    flags.check_outputs([options.report], [options.policy, options.log])
    evaluation = evaluate(
        options.policy,
        options.log,
        env=options.env,
        episodes=options.episodes,
        seed=options.seed,
        report=options.report,
        **flags.columns_of(options),
    )
    flags.print_result(evaluation, options)
