"""Compare two learners or settings of a run, on the data sets that they share."""

import argparse
from pathlib import Path

from rled.errors import RledError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="DIR", help="the folder that the run had as `out`")
    parser.add_argument("first", metavar="FIRST", help="a learner, settings or both, as in 'apid algo.ridge=0.1'")
    parser.add_argument("second", metavar="SECOND", help="likewise")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="also write the table, as .csv, .md or .tex")


def main(options: argparse.Namespace) -> None:
    from rled.experiment.pairing import versus
    from rled.experiment.store import Store
    from rled.experiment.summary import LEVEL, read_contents
    from rled.reporting.tables import summary_text, write_table

    if options.output and options.output.suffix not in (".csv", ".md", ".tex"):
        raise RledError(f"{options.output}: expected a name that ends in .csv, .md or .tex")
    table = versus(read_contents(Store.existing(options.out)), options.first, options.second)
    print(summary_text(table))
    print(
        f"The difference is the mean loss of {options.first} less that of {options.second}, so below 0 the first is "
        f"better. Intervals are paired, at {LEVEL:.0%}."
    )
    if options.output:
        write_table(options.output, table)
