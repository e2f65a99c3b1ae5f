"""Drivers and local workers that are stopped or killed, and fits that fail."""

import os
import signal

import pytest

from scripts.soak import soak
from tests.faults.lab import N_FITS, finish, wait_until

# The driver signals itself when half of its third batch has reached the disk.
STOPS_IN_A_WRITE = """
import os, sys
from rled import run

writes = []
def fsync(descriptor):
    writes.append(descriptor)
    if len(writes) == 4:
        os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
        os.kill(os.getpid(), {number})
os.fsync = fsync
sys.exit(run.main())
"""


def test_any_number_of_workers_gives_the_same_bytes(lab):
    lab.assert_a_rerun_recovers("n_jobs=3")


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.kill, signal.SIGKILL, -9), (os.kill, signal.SIGTERM, 143), (os.killpg, signal.SIGINT, 130)],
    ids=["SIGKILL", "SIGTERM", "Ctrl-C"],
)
@pytest.mark.slow
def test_the_driver_is_stopped_during_a_fit(lab, send, number, status):
    lab.order("hold")
    driver = lab.start()
    lab.wait_for_holder()
    send(driver.pid, number)
    assert finish(driver)[0] == status
    assert 0 < lab.n_stored() < N_FITS
    lab.assert_a_rerun_recovers()


@pytest.mark.parametrize(("number", "n_left"), [(signal.SIGKILL, 1), (signal.SIGTERM, 0)])
def test_the_driver_is_stopped_in_the_middle_of_a_write(lab, number, n_left):
    assert finish(lab.start(program=["-c", STOPS_IN_A_WRITE.format(number=int(number))]))[0] != 0
    left = list(lab.out.rglob("*.partial"))
    assert (len(lab.batches()), len(left)) == (2, n_left)
    for partial in left:
        os.utime(partial, (0, 0))
    lab.assert_a_rerun_recovers()
    assert not list(lab.out.rglob("*.partial"))


@pytest.mark.slow
def test_a_short_soak(lab, tmp_path):
    assert soak(lab.arguments(), tmp_path, n_moments=3, seed=0).total() == 3


@pytest.mark.slow
def test_a_killed_workers_fits_are_run_again(lab):
    lab.order("hold")
    driver = lab.start()
    os.kill(lab.wait_for_holder(), signal.SIGKILL)
    lab.withdraw_orders()
    assert finish(driver)[0] == 0
    assert lab.summary() == lab.undisturbed


@pytest.mark.parametrize(
    ("order", "reason"), [("die", "its worker died 3 times"), ("raise", "ZeroDivisionError: as ordered (__init__.py")]
)
@pytest.mark.slow
def test_a_failing_fit_is_named_and_the_others_finish(lab, capsys, order, reason):
    lab.order(order)
    assert lab.run() == 1
    (failure,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith("failed:")]
    assert "algo=saboteur" in failure
    assert f"env_index=2 dataset_index=1: {reason}" in failure
    assert lab.n_stored() == len((lab.out / "scores.csv").read_text().splitlines()[1:]) == N_FITS - 1
    lab.assert_a_rerun_recovers()


@pytest.mark.slow
def test_two_runs_share_a_store(lab):
    lab.order("hold")
    drivers = [lab.start(), lab.start("-m", "seed=0,1")]
    wait_until(lambda: len(lab.obedient_workers()) == 2)
    lab.withdraw_orders()
    assert [finish(driver)[0] for driver in drivers] == [0, 0]
    assert lab.n_stored() > 2 * N_FITS  # both computed the held fit
    header, first, second = lab.summary().splitlines(keepends=True)
    assert header + first == lab.undisturbed
    assert second.split(b",")[9] == b"%d" % N_FITS
