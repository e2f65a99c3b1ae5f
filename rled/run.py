"""The researcher's door: `python -m rled.run env=highway algo=residual2`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from rled.console import exit_status, say

_CONF = Path(__file__).parent / "conf"
_MAX_FAILURES_SHOWN = 20
_HELP = """\
examples:
  {prog} env=highway algo=residual2
  {prog} -m algo=residual1,apid dataset.expert_horizon=5,50 out=outputs/mine
  {prog} sweep=garnet_expert n_envs=10

groups:
{groups}

keys:
  n_envs, n_datasets   MDPs, and data sets for each (default: the environment's)
  seed, n_jobs, out    root seed (0); workers (-1: every core); result folder (outputs/runs)
  env.*, algo.*, dataset.*, backend.*   the chosen file's settings; --cfg lists them
"""


def main(arguments: Sequence[str] | None = None, prog: str = "python -m rled.run") -> int:
    groups = "\n".join(
        f"  {group + '=':9}{', '.join(sorted(file.stem for file in (_CONF / group).glob('*.yaml')))}"
        for group in ("env", "algo", "dataset", "sweep", "backend")
    )
    parser = argparse.ArgumentParser(
        prog=prog,
        description="Fit learners on environments with known answers, and score them. A stopped run resumes.",
        epilog=_HELP.format(prog=prog, groups=groups),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="overrides in Hydra's grammar")
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination of key=a,b,c")
    parser.add_argument("-cd", "--config-dir", action="append", default=[], metavar="DIR", help="a plugin's configs")
    parser.add_argument("-c", "--cfg", nargs="?", const="job", choices=["job"], help="print the config and stop")
    options = parser.parse_intermixed_args(arguments)
    return exit_status(lambda: _run(options))


def _run(options: argparse.Namespace) -> int:
    # Imported late, so that --help answers at once.
    import pandas as pd
    import yaml

    from rled.experiment.plan import make_plans
    from rled.experiment.runner import execute
    from rled.experiment.summary import select
    from rled.reporting.final_stage import write_report
    from rled.reporting.tables import summary_text

    plans = make_plans(options.overrides, options.multirun, options.config_dir)
    if options.cfg:
        print(yaml.safe_dump_all([config for plan in plans for config in plan.configs()], sort_keys=False), end="")
        return 0
    failures, summaries, places = [], {}, {}
    for plan in plans:
        failures += execute(plan)
        summary, files = write_report(plan.out)
        labels = {request.label for other in plans if other.out == plan.out for request in other.requests}
        summaries[plan.out], places[plan.out] = select(summary, labels), ", ".join(files)
    print(summary_text(pd.concat(summaries.values())))
    for out, names in places.items():
        print(f"Files in {out}: {names}")
    for failure in failures[:_MAX_FAILURES_SHOWN]:
        say(f"failed: {failure}")
    if failures:
        say(f"error: {len(failures):,} of the fits failed; all other results are stored")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
