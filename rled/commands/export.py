"""Write a policy as ONNX or as SQL, to run where the data is."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", help="a file from `rled fit` or `rled simplify`")
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("file", nargs="?", help="its name ends in .onnx or .sql")
    target.add_argument("-o", "--output", metavar="FILE", help="the same")


def main(options: argparse.Namespace) -> None:
    from rled.api.policy import load
    from rled.io.outputs import check_outputs

    path = options.file or options.output
    check_outputs([path], [options.policy])
    load(options.policy).export(path)
    print(f"Written to {path}")
