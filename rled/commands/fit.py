"""Learn a policy from demonstrations, a log, or both."""

import argparse

from rled.commands import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_tables(parser)
    parser.add_argument("-o", "--output", default="policy.rled", metavar="FILE", help="default: policy.rled")
    parser.add_argument("--algo", metavar="NAME", help="a learner's name or YAML file (default: guided)")
    flags.add_settings(parser, "the learner")
    parser.add_argument("--history", action="store_true", help="let the policy read the episode's earlier rows too")
    parser.add_argument(
        "--extrapolate", action="store_true", help="allow actions that the log never tried in similar states"
    )
    for side in ("most", "least"):
        meaning = f"a guardrail: the {side} for an outcome's mean, as a number or today"
        parser.add_argument(f"--at-{side}", action="append", metavar="COLUMN=BOUND", help=meaning)
    flags.add_seed(parser)
    flags.add_report(parser)
    flags.add_holdout(parser)
    flags.add_features(parser)
    flags.add_columns(parser)


def main(options: argparse.Namespace) -> None:
    from rled.api.fit import fit
    from rled.workflow.choices import parse_settings

    settings = parse_settings(options.set)
    fit(
        algo=options.algo,
        settings=settings,
        output=options.output,
        history=options.history,
        at_most=options.at_most,
        at_least=options.at_least,
        extrapolate=options.extrapolate,
        **flags.training_arguments(options),
    )
    print(f"Policy written to {options.output}")
    if options.report:
        print(f"Report written to {options.report}")
