"""Stop a small run at random moments, and check that each stop does no harm.

python scripts/soak.py [--moments 100] [--seed 0] [key=value ...]
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

SMALL_RUN = ["-m", "algo=residual2,lspi", "env.dimensions=2", "n_envs=20", "n_datasets=10", "n_jobs=2"]
# A terminal sends Ctrl-C to the whole process group; the other two reach the driver alone.
STOPS = {
    "SIGKILL": (os.kill, signal.SIGKILL),
    "SIGTERM": (os.kill, signal.SIGTERM),
    "Ctrl-C": (os.killpg, signal.SIGINT),
}
STOPS_BEFORE_FINISHING = 4
PATIENCE = 120
SHORTEST_RUN = 0.05


def soak(arguments: Sequence[str], folder: Path, n_moments: int, seed: int) -> Counter[str]:
    """Stop and resume runs in `folder` until `n_moments` stops have hit. Count them by kind, or raise at a fault."""
    rng, hits = random.Random(seed), Counter[str]()
    heed_ctrl_c()
    started = time.monotonic()
    expected = _run_to_the_end(arguments, folder / "undisturbed")
    duration = time.monotonic() - started
    while hits.total() < n_moments:
        out = Path(tempfile.mkdtemp(dir=folder))
        for _ in range(min(STOPS_BEFORE_FINISHING, n_moments - hits.total())):
            stop = list(STOPS)[hits.total() % len(STOPS)]
            hit = _run_and_stop(arguments, out, stop, rng.uniform(0, duration), at_a_write=rng.random() < 0.5)
            duration *= 1.05 if hit else 0.7  # the machine's pace changes, and resumed runs are shorter
            if duration < SHORTEST_RUN:
                raise AssertionError(f"{stop} does not stop a run")
            if not hit:
                break
            hits[hit] += 1
            print(
                f"{hits.total()}: {hit}, with {len(list(out.glob('store/batches/*.json')))} batches stored", flush=True
            )
        if _run_to_the_end(arguments, out) != expected:
            raise AssertionError(f"{out}/summary.csv differs from the undisturbed run's")
    return hits


def heed_ctrl_c() -> None:
    """A shell's background jobs ignore Ctrl-C, and would pass that on to the runs that they start."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _run_and_stop(arguments: Sequence[str], out: Path, stop: str, delay: float, at_a_write: bool) -> str | None:
    """Send `stop` after the `delay`, or at the first write after it. None if the run ended first."""
    driver = _start(arguments, out)
    with suppress(subprocess.TimeoutExpired):
        driver.wait(delay)
    earlier = set(out.rglob("*.partial"))
    while at_a_write and driver.poll() is None and not set(out.rglob("*.partial")) - earlier:
        time.sleep(0.0002)
    send, number = STOPS[stop]
    if driver.poll() is None:
        send(driver.pid, number)
    stored = set(out.glob("store/*/*.json"))
    messages = _finish(driver)
    if not stored <= set(out.glob("store/*/*.json")) or "damaged" in messages:
        raise AssertionError(f"{stop} harmed what was stored in {out}:\n{messages}")
    if "Traceback" in messages and "fits" in messages:  # Python's own start-up, before the bar, is not ours to tidy
        raise AssertionError(f"{stop} ended in a traceback:\n{messages}")
    if driver.returncode == 0:
        return None
    return f"{stop} at a write" if at_a_write else stop


def _run_to_the_end(arguments: Sequence[str], out: Path) -> bytes:
    stored = set(out.glob("store/*/*.json"))
    driver = _start(arguments, out)
    messages = _finish(driver)
    if driver.returncode or not stored <= set(out.glob("store/*/*.json")):
        raise AssertionError(f"the run in {out} did not recover:\n{messages}")
    return (out / "summary.csv").read_bytes()


def _start(arguments: Sequence[str], out: Path) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "rled.run", *arguments, f"out={out}"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True)


def _finish(driver: subprocess.Popen[str]) -> str:
    """Workers inherit the driver's pipes, which therefore close only when no process is left."""
    try:
        return driver.communicate(timeout=PATIENCE)[1]
    except subprocess.TimeoutExpired:
        os.killpg(driver.pid, signal.SIGKILL)
        raise AssertionError(f"a process hung or was left behind:\n{driver.communicate()[1]}") from None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="changes to the small run")
    parser.add_argument("--moments", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        hits = soak([*SMALL_RUN, *options.overrides], Path(folder), options.moments, options.seed)
    for kind, count in sorted(hits.items()):
        print(f"{count:4} {kind}")
    print("Nothing stored was lost, no process hung or stayed, and every rerun gave the same summary.csv.")


if __name__ == "__main__":
    main()
