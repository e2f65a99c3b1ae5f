"""What a Dask task costs the driver and the scheduler, and so how many workers they can keep busy.

The scheduler and one worker are processes of their own on the loopback address. Every job is the same, so the worker
fits once for each task, and the run's time goes to packing, sending and storing.
"""

import logging
import tempfile
import time
from collections import deque
from pathlib import Path
from unittest import mock

import numpy as np
from distributed import Client, SubprocessCluster

from rled.experiment import runner
from rled.experiment.jobs import Job
from rled.experiment.plan import make_plans

N_REPEATS = 3
N_TASKS = 60
BATCH_SIZES = (1, 300)


def cpu_seconds(client: Client) -> np.ndarray:
    """Of the driver and of the scheduler."""
    return np.array([time.process_time(), client.run_on_scheduler(time.process_time)])


def measure(client: Client, batch_size: int) -> list[float]:
    """Fits in a task, the two processes' milliseconds for a task, and the workers that would fill the busier one."""
    with tempfile.TemporaryDirectory() as out, mock.patch.object(runner, "MAX_BATCH", batch_size):
        backend = ["backend=dask", f"backend.address={client.scheduler.address}"]
        (plan,) = make_plans([*backend, "algo=lspi", "env.side=2", f"out={out}"])
        (setting,) = plan.settings.values()
        jobs = deque(Job(setting, 0, 0) for _ in range(N_TASKS * batch_size))
        before = cpu_seconds(client)
        if failures := runner.compute(jobs, plan):
            raise SystemExit(str(failures[0]))
        spent = cpu_seconds(client) - before
        n_tasks = len(list(Path(out).glob("store/batches/*.json")))
    return [N_TASKS * batch_size / n_tasks, *(1000 * spent / n_tasks), runner.BATCH_SECONDS * n_tasks / spent.max()]


def main() -> None:
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    with SubprocessCluster(n_workers=1, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        client.wait_for_workers(1)
        measure(client, 1)  # imports and compilation
        cases = [[measure(client, size) for _ in range(N_REPEATS)] for size in BATCH_SIZES]
    print("| Fits in a task | Driver, CPU ms | Scheduler, CPU ms | Workers that they can feed |\n" + "| --- " * 4 + "|")
    for repeats in cases:
        fits, *columns = np.transpose(repeats)
        cells = [f"{np.median(column):.0f} ({column.min():.0f}–{column.max():.0f})" for column in columns]
        print(f"| {fits.mean():.0f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
