"""How well estimates from logs hold against true values. docs/results.md reports the result. A run resumes."""

import argparse
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from tqdm import tqdm

from rled.envs.simulated.tables import REPORTING_SEEDS
from rled.experiment.provenance import PACKAGE, digest
from rled.files import write_text
from scripts.calibration.measures import summarise
from scripts.calibration.trials import FAMILIES, trials


def _run_key(options: argparse.Namespace) -> str:
    """Changes with the code and the settings, so that a run resumes only its own rows."""
    files = sorted([*PACKAGE.rglob("*.py"), *Path(__file__).parent.glob("*.py")])
    return digest([[file.read_text() for file in files], options.logs, options.algo, options.seed])[:8]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20, help="in each family")
    parser.add_argument("--logs", type=int, default=10, help="for each task")
    parser.add_argument("--families", nargs="+", default=FAMILIES, choices=FAMILIES)
    parser.add_argument("--algo", default="guided")
    parser.add_argument("--seed", type=int, default=REPORTING_SEEDS[2], help="use one below 1000 to develop")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=Path("outputs/calibration"))
    options = parser.parse_args()
    path = options.out / "estimates.csv"
    run = _run_key(options)
    rows = pd.read_csv(path, dtype={"run": str}) if path.exists() else pd.DataFrame()
    rows = rows[rows.run == run] if "run" in rows else pd.DataFrame({"family": [], "task": []})
    done = set(zip(rows.family, rows.task, strict=True))
    jobs = [
        delayed(trials)(family, index, options.logs, options.algo, options.seed)
        for index in range(options.tasks)
        for family in options.families
        if (family, index) not in done
    ]
    records = rows.to_dict("records")
    with parallel_config("loky", inner_max_num_threads=1):
        for new in tqdm(Parallel(options.jobs, return_as="generator_unordered")(jobs), total=len(jobs), disable=None):
            records += [row | {"run": run} for row in new]
            records.sort(key=lambda row: (FAMILIES.index(row["family"]), row["task"]))
            write_text(path, pd.DataFrame(records).to_csv(index=False, float_format="%.8g"))
    rows = pd.read_csv(path)
    summary = summarise(rows)
    write_text(options.out / "summary.csv", summary.to_csv(index_label="tasks"))
    print(summary.to_string())


if __name__ == "__main__":
    main()
