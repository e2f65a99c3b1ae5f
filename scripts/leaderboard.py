"""Rank the learners in the store that `sweep=leaderboard` filled."""

import argparse
import sys
from pathlib import Path

from rled.console import exit_status
from rled.errors import RledError
from rled.experiment.standings import standings
from rled.experiment.store import Store
from rled.experiment.summary import read_contents
from rled.reporting.leaderboard import write_leaderboard


def main(out: Path) -> None:
    scores = read_contents(Store(out)).scores
    if scores.empty:
        raise RledError(f"{out} holds no results; run `make leaderboard` first")
    print(write_leaderboard(standings(scores), out))
    print(f"Files in {out}: leaderboard.csv, leaderboard.md, leaderboard.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the run's result folder")
    sys.exit(exit_status(lambda: main(parser.parse_args().out)))
