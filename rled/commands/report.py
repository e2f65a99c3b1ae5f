"""Write a run's tables and figures again, from its store alone."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="DIR", help="the folder that the run had as `out`")


def main(options: argparse.Namespace) -> None:
    from rled.reporting.final_stage import write_report
    from rled.reporting.tables import summary_text

    report = write_report(options.out)
    print(summary_text(report.summary))
    print(f"Files in {options.out}: {', '.join(report.files)}")
