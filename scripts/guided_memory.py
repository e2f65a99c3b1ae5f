"""Run `rled fit` on 400,000 rows over 50,000 text states, and fail if it needs more than 3 GB. Linux only."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rled

N_ROWS, N_STATES, N_ACTIONS, LIMIT_GB = 400_000, 50_000, 4, 3


def main(folder: Path) -> int:
    """Each pair has three next states, and each state one action that pays more than the others."""
    rng = np.random.default_rng(0)
    names = np.char.add("customer-", rng.permutation(N_STATES).astype(str))
    successors, best = rng.integers(N_STATES, size=(N_STATES, N_ACTIONS, 3)), rng.integers(N_ACTIONS, size=N_STATES)
    states, actions = rng.integers(N_STATES, size=N_ROWS), rng.integers(N_ACTIONS, size=N_ROWS)
    log = {
        "state": names[states],
        "action": actions,
        "reward": (actions == best[states]) + rng.normal(0, 0.1, N_ROWS),
        "next_state": names[successors[states, actions, rng.integers(3, size=N_ROWS)]],
    }
    pd.DataFrame(log).to_csv(folder / "log.csv", index=False)
    command = [sys.executable, "-m", "rled", "fit", "--log", folder / "log.csv", "-o", folder / "policy.rled"]
    subprocess.run(command, check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = usage.ru_maxrss * 1024 / 1e9
    seen = np.unique(states)
    right = (rled.load(folder / "policy.rled").predict(pd.DataFrame({"state": names[seen]})) == best[seen]).mean()
    print(f"{peak:.2f} GB, {usage.ru_utime + usage.ru_stime:.0f} CPU seconds, the best action in {right:.1%} of states")
    return int(peak > LIMIT_GB)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary)))
