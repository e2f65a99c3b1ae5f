"""Fit several learners and plain cloning, and tell on held-out episodes whether the log helped."""

import argparse

from rled.commands import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_tables(parser)
    meaning = "learners' names or YAML files; clone is always added (default: guided,residual2,lspi)"
    flags.add_list(parser, ["--algos", "--algo"], meaning)
    flags.add_seed(parser)
    flags.add_report(parser)
    flags.add_holdout(parser)
    flags.add_json(parser)
    flags.add_features(parser)
    flags.add_columns(parser)


def main(options: argparse.Namespace) -> None:
    from rled.api.compare import USUAL_LEARNERS, compare

    algos = ",".join(options.algos) if options.algos else USUAL_LEARNERS
    flags.print_result(compare(algos=algos, **flags.training_arguments(options)), options)
