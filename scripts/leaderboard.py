"""Rank the learners in the store that `sweep=leaderboard` filled."""

import argparse
import sys
from pathlib import Path

from rled.console import exit_status
from rled.experiment.standings import groups_of
from rled.experiment.store import Store
from rled.experiment.summary import read_contents
from rled.reporting.leaderboard import write_leaderboard


def main(out: Path) -> None:
    print(write_leaderboard(groups_of(read_contents(Store.existing(out))), out))
    print(f"Files in {out}: leaderboard.md, leaderboard.tex, leaderboard.png, and their figures as CSV")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the run's result folder")
    sys.exit(exit_status(lambda: main(parser.parse_args().out)))
