"""Run four apprentices against a poor driver, and draw their features beside the teacher's."""

import argparse
import sys
from pathlib import Path

from rled.console import exit_status
from rled.errors import RledError
from rled.experiment.driving import run_driving
from rled.reporting.driving import write_driving


def main(options: argparse.Namespace) -> None:
    if options.rounds < 1 or options.seed < 0:
        raise RledError("--rounds must be at least 1, and --seed at least 0")
    print(write_driving(run_driving(options.rounds, options.seed), options.out).reset_index().to_string(index=False))
    print(f"Files in {options.out}: feature_expectations.csv, features.png, weights.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("outputs/driving"), help="the result folder (outputs/driving)")
    parser.add_argument("--rounds", type=int, default=500, help="MWAL's T (500)")
    parser.add_argument("--seed", type=int, default=0, help="for the data of the counted dynamics (0)")
    sys.exit(exit_status(lambda: main(parser.parse_args())))
