"""Draw a policy beside the expert: an animation for the driving tasks, and a map of actions and values for grids."""

import argparse

from rled.commands import flags
from rled.errors import RledError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("policy", nargs="?", metavar="POLICY", help="a policy file, fitted on the environment's tables")
    source.add_argument("--algo", metavar="NAME", help="or else a learner to fit now (default: guided)")
    parser.add_argument("--env", default="highway", metavar="NAME", help="an environment (default: highway)")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: the environment's name, with .gif or .png")
    parser.add_argument("--steps", type=int, default=60, metavar="N", help="the animation's length (default: 60)")
    parser.add_argument(
        "--at", action="append", default=[], metavar="COLUMN=VALUE", help="where a map holds a column past the second"
    )
    flags.add_settings(parser, "the learner, or of env.KEY or dataset.KEY as in a run")
    flags.add_seed(parser)


def main(options: argparse.Namespace) -> None:
    from rled.io.outputs import check_outputs
    from rled.workflow.choices import parse_settings
    from rled.workflow.show import show

    check_outputs([options.output], [options.policy])
    if malformed := [text for text in options.at if "=" not in text]:
        raise RledError(f"--at {malformed[0]}: expected column=value")
    output = show(
        options.env,
        policy_file=options.policy,
        algo=options.algo or "guided",
        settings=parse_settings(options.set),
        at=dict(text.split("=", 1) for text in options.at),
        steps=options.steps,
        seed=options.seed,
        output=options.output,
    )
    print(f"Picture written to {output}")
