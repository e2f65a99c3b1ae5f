"""The researcher's door: `python -m rled.run env=highway algo=residual2`."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rled.console import exit_status, print_in_utf8, say
from rled.files import CONF

# Everything else is imported late, so that --help answers at once.
if TYPE_CHECKING:
    from rled.experiment.composing import Application
    from rled.experiment.plan import Plan

_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
_HELP = """\
examples:
  {prog} env=highway algo=residual2
  {prog} -m algo=residual1,apid dataset.expert_horizon=5,50 out=outputs/mine
  {prog} sweep=garnet_expert n_envs=10
  {prog} +experiment=noisy_expert

groups:
{groups}

keys:
  n_envs, n_datasets   MDPs, and data sets for each (default: the environment's)
  seed, n_jobs, out    root seed (0); workers (-1: every core); result folder (outputs/runs)
  keep_fits            true writes each fit's diagnostics and policy
  env.*, algo.*, dataset.*, backend.*   the chosen file's settings; --cfg lists them
"""


def main(arguments: Sequence[str] | None = None, prog: str = "python -m rled.run") -> int:
    print_in_utf8()
    groups = "\n".join(
        f"  {group + '=':13}{', '.join(sorted(file.stem for file in (CONF / group.lstrip('+')).glob('*.yaml')))}"
        for group in ("env", "algo", "dataset", "sweep", "backend", "+experiment")
    )
    parser = argparse.ArgumentParser(
        prog=prog,
        description="Fit learners on environments with known answers, and score them. A stopped run resumes.",
        epilog=_HELP.format(prog=prog, groups=groups),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="key=value", help="overrides in Hydra's grammar")
    add("-m", "--multirun", action="store_true", help="run every combination of key=a,b,c")
    add("-r", "--run", action="store_false", dest="multirun", default=False, help=argparse.SUPPRESS)
    add("-cd", "--config-dir", action="append", default=[], metavar="DIR", help="your configs, which come before ours")
    add("-cp", "--config-path", "--config", action="append", dest="config_dir", help=argparse.SUPPRESS)
    add("-cn", "--config-name", metavar="NAME", help="a primary config of your own")
    add("-c", "--cfg", nargs="?", const="job", choices=["job", "hydra", "all"], help="print the config and stop")
    add("--resolve", action="store_true", help="with --cfg: resolve interpolations, as `job` always does")
    add("-p", "--package", metavar="KEY", help="with --cfg: print only this part")
    add("-i", "--info", nargs="?", const="all", choices=_INFO, help="print how Hydra composes the config")
    add("-sc", "--shell-completion", action="store_true", help='tab completion: eval "$(rled run -sc install=bash)"')
    add("--hydra-help", action="store_true", help="print Hydra's own help")
    options = parser.parse_intermixed_args(arguments)
    return exit_status(lambda: _run(parser, options))


def _run(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    from rled.experiment.composing import Application, Composer

    application, arguments = Application.of(options.overrides, options.config_dir, options.config_name)
    if options.shell_completion:
        return _complete(application, arguments)
    if options.info or options.hydra_help or options.package or options.cfg in ("hydra", "all"):
        return _ask_hydra(application, arguments, parser, options)

    from rled.experiment.hydra_jobs import HydraJobs
    from rled.experiment.plan import plans_of
    from rled.workflow.run_experiment import FailedFits

    composer = Composer(application)
    jobs = HydraJobs.wanted(application, composer, arguments, options.multirun)
    try:
        if options.cfg:
            _print_configs(plans_of(composer, jobs.first if jobs else arguments, options.multirun))
        elif jobs:
            jobs.launch(_carry_out)
        else:
            _carry_out(plans_of(composer, arguments, options.multirun))
    except FailedFits as error:
        say(f"error: {error}")
        return 1
    return 0


def _carry_out(plans: Sequence["Plan"]) -> float:
    """Returns the mean loss, which is what a sweeper minimises."""
    from rled.reporting.tables import summary_text
    from rled.workflow.run_experiment import run_plans

    outcome = run_plans(plans)
    print(summary_text(outcome.summary))
    for out, names in outcome.files.items():
        print(f"Files in {out}: {', '.join(names)}")
    for line in outcome.failure_lines():
        say(line)
    outcome.check()
    return float(outcome.summary["loss"].mean())


def _print_configs(plans: Sequence["Plan"]) -> None:
    import yaml

    print(yaml.safe_dump_all([config for plan in plans for config in plan.configs()], sort_keys=False), end="")


def _ask_hydra(
    application: "Application", arguments: list[str], parser: argparse.ArgumentParser, options: argparse.Namespace
) -> int:
    from rled.experiment import overrides
    from rled.experiment.composing import Composer, explained

    composer = Composer(application)
    parsed = overrides.parse(arguments, options.multirun, composer.loader)
    lines = [overrides.lines_of(override)[0] for override in parsed.values()]
    composer.configure(lines)  # our own words for a mistake
    hydra, name = application.hydra(), application.config_name
    with explained(lines):
        if options.hydra_help:
            hydra.hydra_help(name, parser, argparse.Namespace(overrides=lines))
        elif options.info:
            hydra.show_info(options.info, name, lines)
        else:
            hydra.show_cfg(name, lines, options.cfg or "job", options.package, options.resolve)
    return 0


def _complete(application: "Application", arguments: list[str]) -> int:
    from rled.experiment.composing import Application, explained

    if line := os.environ.get("COMP_LINE"):
        # Hydra takes only the line's first word for the program, and other commands have nothing to complete.
        if not (typed := re.fullmatch(r"\s*\S+\s+(?:run|-m\s+rled\.run)\s(.*)", line)):
            return 0
        folders = re.findall(r"(?:-cd|--config-dir)[ =](\S+)\s", typed[1])
        application, os.environ["COMP_LINE"] = Application.of([], folders)[0], f"rled {typed[1]}"
    with explained(arguments):
        application.hydra().shell_completion(application.config_name, arguments)
    return 0


if __name__ == "__main__":
    sys.exit(main())
