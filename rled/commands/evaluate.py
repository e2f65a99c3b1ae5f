"""Estimate a policy's value, with an interval, from a log or in a Gymnasium environment."""

import argparse

from rled.commands import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    judged = parser.add_mutually_exclusive_group(required=True)
    judged.add_argument("policy", nargs="?", help="a file from `rled fit`")
    judged.add_argument("--always", metavar="LABEL", help="the policy that always takes this action")
    judged.add_argument("--from-column", metavar="COLUMN", help="the policy whose actions stand in this column")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--log", action="append", metavar="TABLE", help="episodes that did not train the policy")
    source.add_argument("--env", metavar="ID", help="a Gymnasium environment, such as CartPole-v1")
    parser.add_argument(
        "--episodes", type=int, default=100, metavar="N", help="how many to run in --env (default: 100)"
    )
    rival = parser.add_mutually_exclusive_group()
    rival.add_argument("--against", metavar="POLICY", help="a policy file to compare with, in place of the behaviour")
    rival.add_argument("--against-always", metavar="LABEL", help="compare with always taking this action")
    flags.add_list(parser, ["--by"], "columns whose groups are also judged on their own")
    parser.add_argument("--level", type=float, default=0.9, help="of the intervals (default: 0.9)")
    parser.add_argument(
        "--gamma", type=float, help="the discount for each step, or for --per (default: the policy's, else as in fit)"
    )
    flags.add_limits(parser)
    flags.add_seed(parser)
    flags.add_report(parser)
    flags.add_json(parser)
    flags.add_columns(parser)


def main(options: argparse.Namespace) -> None:
    from rled.api.evaluate import evaluate
    from rled.workflow.targets import always, from_column

    policy = options.policy or (from_column(options.from_column) if options.always is None else always(options.always))
    evaluation = evaluate(
        policy,
        options.log,
        against=options.against if options.against_always is None else always(options.against_always),
        by=options.by or (),
        level=options.level,
        gamma=options.gamma,
        env=options.env,
        episodes=options.episodes,
        seed=options.seed,
        report=options.report,
        **flags.limits_of(options),
        **flags.columns_of(options),
    )
    flags.print_result(evaluation, options)
