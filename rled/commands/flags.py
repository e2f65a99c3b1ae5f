"""The flags that the commands on tables share."""

import argparse
import json
from collections.abc import Collection
from typing import Any

from rled.console import say
from rled.io.spec import ALIASES, KEYS, amounts_in, flag, names_in


def add_tables(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--demos", action="append", metavar="TABLE", help="the expert's decisions: CSV, TSV, Parquet, xlsx or Minari"
    )
    parser.add_argument(
        "--log", action="append", metavar="TABLE", help="ordinary decisions, with their rewards and what followed"
    )
    parser.add_argument(
        "--gamma", type=float, help="the discount for each step, or for --per (default: 0.99, or 1 with --stage)"
    )


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same result (default: 0)")


def add_settings(parser: argparse.ArgumentParser, whose: str) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=f"change a setting of {whose}")


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", metavar="FILE", help="write an HTML page on the policy and how far to trust it")


def add_holdout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--holdout", metavar="last:N%", help="judge on the latest episodes, in place of cross-fitting")


def add_limits(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scarce actions, which go to the rows that gain most")
    group.add_argument("--limit", action="append", metavar="LABEL=N", help="the most rows for an action: 200, or 10%%")
    group.add_argument(
        "--cost", action="append", metavar="LABEL=COST", help="what an action costs: a number or a column"
    )
    group.add_argument("--budget", type=float, help="the most that all the actions may cost")


def limits_of(options: argparse.Namespace) -> dict[str, Any]:
    limits, costs = (dict(amounts_in(getattr(options, name) or (), f"--{name}")) for name in ("limit", "cost"))
    return {"limits": limits, "costs": costs, "budget": options.budget}


def add_judged_log(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", help="a file from `rled fit`")
    parser.add_argument("--log", action="append", metavar="TABLE", required=True, help="decisions with their rewards")
    add_seed(parser)
    add_columns(parser)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_features(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("in place of a reward, for mwal, lpal and projection")
    add_list(group, ["--more-is-better"], "columns of which more is better")
    add_list(group, ["--less-is-better"], "columns of which less is better")


def add_list(parser: Any, names: list[str], meaning: str) -> None:
    """A flag that takes names with commas between them, and may be given several times."""
    parser.add_argument(*names, action="extend", type=names_in, metavar="A,B", help=meaning)


def add_columns(parser: argparse.ArgumentParser, only: Collection[str] = ()) -> None:
    group = parser.add_argument_group("columns and spelling")
    if not only:
        group.add_argument("--spec", metavar="FILE", help="a file from `rled inspect`, which other flags override")
    for option in KEYS.values():
        if only and option.name not in only:
            continue
        name, meaning = flag(option.name), option.metadata["help"].replace("%", "%%")
        if option.default is False:
            aliases = [flag(alias) for alias, target in ALIASES.items() if target == option.name]
            group.add_argument(name, *aliases, action="store_true", help=meaning)
        elif option.name in ("stages", "charges", "action", "action_step", "action_range", "action_per", "reward_for"):
            group.add_argument(
                name, action="append", dest=option.name, metavar=option.metadata["metavar"], help=meaning
            )
        elif option.default == ():
            add_list(group, [name], meaning)
        else:
            group.add_argument(name, metavar=option.metadata["metavar"], help=meaning)


def columns_of(options: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(options, name, None) for name in (*KEYS, "spec")}
    return {name: value for name, value in values.items() if value}


def training_arguments(options: argparse.Namespace) -> dict[str, Any]:
    """The keywords that `fit` and `compare` share."""
    plain = {name: getattr(options, name) for name in ("demos", "log", "gamma", "seed", "report", "holdout")}
    features = {name: getattr(options, name) or () for name in ("more_is_better", "less_is_better")}
    return plain | features | columns_of(options)


def print_result(result: Any, options: argparse.Namespace) -> None:
    print(json.dumps(result.to_dict(), indent=2) if options.json else result)
    if options.report:
        say(f"Report written to {options.report}")
