"""A small run to inject faults into, and the promises that must hold after each of them."""

import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from rled import run
from rled.experiment.store import Store
from rled.streams import draw_seed, stream
from scripts.soak import heed_ctrl_c

HERE = Path(__file__).parent
N_FITS = 12
PATIENCE = 120


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def finish(process):
    """The exit status and messages. Workers inherit the pipes, so one that is left behind causes a timeout."""
    _, messages = process.communicate(timeout=PATIENCE)
    assert "Traceback" not in messages
    return process.returncode, messages


@dataclass
class Lab:
    out: Path
    orders: Path
    undisturbed: bytes
    processes: list = field(default_factory=list)

    def arguments(self, *overrides):
        sizes = ["env.dimensions=2", "n_envs=3", "n_datasets=4", "n_jobs=1"]
        return ["-cd", str(HERE / "saboteur/conf"), "algo=saboteur", *sizes, f"out={self.out}", *overrides]

    def run(self, *overrides):
        """Run with this process as the driver, which saves starting another."""
        return run.main(self.arguments(*overrides))

    def start(self, *overrides, prefix=(), program=("-m", "rled.run"), **options):
        heed_ctrl_c()
        command = [*prefix, sys.executable, *program, *self.arguments(*overrides)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.processes.append(subprocess.Popen(command, start_new_session=True, **pipes, **options))
        return self.processes[-1]

    def order(self, text):
        """Make the fit with env_index=2 and dataset_index=1 `raise`, `die` or `hold`."""
        (self.orders / str(draw_seed(stream(0, "fit", 2, 1)))).write_text(text)

    def obedient_workers(self):
        log = self.orders / "obeyed"
        return [int(pid) for pid in log.read_text().split()] if log.exists() else []

    def wait_for_holder(self):
        """The process that has reached the held fit."""
        wait_until(self.obedient_workers)
        return self.obedient_workers()[0]

    def withdraw_orders(self):
        for order in self.orders.iterdir():
            order.unlink()

    def batches(self):
        return set(self.out.glob("store/batches/*.json"))

    def n_stored(self):
        return sum(len(results.loss) for results in Store(self.out).results())

    def summary(self):
        return (self.out / "summary.csv").read_bytes()

    def assert_a_rerun_recovers(self, *overrides):
        """It keeps what was stored, computes only the rest, and gives the bytes of an undisturbed run."""
        self.withdraw_orders()
        stored = self.batches()
        assert self.run(*overrides) == 0
        assert stored <= self.batches()
        assert self.n_stored() == N_FITS
        assert self.summary() == self.undisturbed
