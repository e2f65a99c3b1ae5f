"""backend=dask, on real scheduler and worker processes that listen on the loopback address only."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from rled import run
from tests.faults.lab import HERE, N_FITS, PATIENCE, finish, wait_until
from tests.support import ROOT, random_mdp

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(*arguments, cwd, env=None):
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    options = {"env": os.environ | (env or {}), "stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(command, cwd=cwd, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def scheduler(folder):
    """Its process and its address."""
    announcement = folder / "scheduler.json"
    with dask("scheduler", "--port", 0, "--scheduler-file", announcement, cwd=folder) as process:
        wait_until(lambda: announcement.exists() and announcement.read_text().strip().endswith("}"))
        yield process, json.loads(announcement.read_text())["address"]


@contextmanager
def worker(address, folder, *flags, env=None):
    with Client(address, set_as_default=False) as client, ExitStack() as running:
        known = set(client.nthreads())
        flags = ["--nthreads", 1, "--local-directory", folder, *flags]
        process = running.enter_context(dask("worker", address, *flags, cwd=folder, env=env))
        wait_until(lambda: set(client.nthreads()) - known)
        client.close()
        yield process


def on(address):
    return "backend=dask", f"backend.address={address}"


@pytest.fixture(scope="module")
def cluster(orders, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with scheduler(folder) as (_, address), worker(address, folder):
        yield address


@pytest.fixture
def other_code(tmp_path):
    """The environment of a worker whose rled has one numerical file changed."""
    shutil.copytree(ROOT / "rled", tmp_path / "site/rled")
    with (tmp_path / "site/rled/mdp/sampling.py").open("a") as file:
        file.write("CHANGED = True\n")
    return {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(HERE)])}


def test_a_cluster_gives_the_bytes_of_a_local_run(lab, cluster):
    lab.assert_a_rerun_recovers(*on(cluster))


def test_workers_need_none_of_the_drivers_files(lab, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the worker is in another folder, where the relative path leads nowhere
    mdp = random_mdp(0)
    np.savez("mdp.npz", transitions=mdp.dynamics.transitions.toarray().reshape(6, 3, 6), rewards=mdp.rewards)
    arguments = ["-cd", str(HERE / "saboteur/conf"), "algo=saboteur", "env=npz", "env.path=mdp.npz", "n_datasets=4"]
    assert run.main([*arguments, "out=here", "n_jobs=1"]) == run.main([*arguments, "out=there", *on(cluster)]) == 0
    assert (tmp_path / "there/summary.csv").read_bytes() == (tmp_path / "here/summary.csv").read_bytes()


@pytest.mark.slow
def test_a_job_that_kills_its_worker_is_named_and_the_others_finish(lab, cluster, capsys):
    lab.order("die")
    assert lab.run(*on(cluster)) == 1
    assert "env_index=2 dataset_index=1: its worker died 3 times" in capsys.readouterr().err
    assert len(lab.obedient_workers()) <= 3 + 2  # and twice more at most, to halve its batch
    assert lab.n_stored() == N_FITS - 1
    lab.assert_a_rerun_recovers(*on(cluster))


@pytest.mark.slow
def test_a_cluster_of_our_own_is_private_and_ends_with_ctrl_c(lab):
    lab.order("hold")
    driver = lab.start("backend=dask")
    lab.wait_for_holder()
    family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
    sockets = [connection for process in family for connection in process.net_connections()]
    assert {connection.laddr.ip for connection in sockets} == {"127.0.0.1"}
    os.killpg(driver.pid, signal.SIGINT)
    assert finish(driver)[0] == 130
    lab.assert_a_rerun_recovers("backend=dask")


@pytest.mark.slow
def test_a_worker_with_other_code_is_refused(lab, tmp_path, other_code, capsys):
    with scheduler(tmp_path) as (_, address), worker(address, tmp_path, "--no-nanny", env=other_code):
        assert lab.run(*on(address), "backend.timeout=2") == 2
        messages = capsys.readouterr().err
        assert "is refused: it has another version of the numerical code" in messages
        assert "error: every worker" in messages
        assert not lab.batches()

        with worker(address, tmp_path, "--no-nanny"):
            lab.assert_a_rerun_recovers(*on(address))
        assert capsys.readouterr().err.count("is refused") == 1


@pytest.mark.slow
def test_the_last_worker_is_killed_and_then_the_scheduler(lab, tmp_path):
    with scheduler(tmp_path) as (process, address):
        lab.order("hold")
        with worker(address, tmp_path, "--no-nanny"):
            driver = lab.start(*on(address))
            lab.wait_for_holder()
        with worker(address, tmp_path, "--no-nanny"):
            wait_until(lambda: len(lab.obedient_workers()) == 2)
            process.kill()
            status, messages = finish(driver)
    assert status == 2
    assert messages.endswith(f"error: lost the Dask scheduler at {address}; run the same command again to resume\n")
    assert 0 < lab.n_stored() < N_FITS
    lab.assert_a_rerun_recovers()


@pytest.mark.slow
def test_a_scheduler_without_workers_or_frozen_is_given_up(lab, tmp_path, capsys):
    with scheduler(tmp_path) as (process, address):
        assert lab.run(*on(address), "backend.patience=1") == 2
        assert "no usable worker for backend.patience=1 s" in capsys.readouterr().err

        driver = lab.start(*on(address), "backend.timeout=1", "backend.patience=4")
        assert any("waiting for a worker" in line for line in driver.stderr)
        process.send_signal(signal.SIGSTOP)
        assert driver.wait(PATIENCE) == 2
        assert "lost the Dask scheduler" in finish(driver)[1]


@pytest.mark.parametrize("listens", [False, True], ids=["closed", "silent"])
def test_an_unreachable_scheduler_gets_a_clear_error(lab, capsys, listens):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if listens:
            reserved.listen()
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert lab.run(*on(address), "backend.timeout=0.5") == 2
    assert capsys.readouterr().err.startswith(f"error: backend.address={address}: cannot reach a Dask scheduler")


@pytest.mark.slow
def test_a_worker_that_is_paused_for_memory_gets_no_work(lab, tmp_path, capsys):
    always_paused = {f"DASK_DISTRIBUTED__WORKER__MEMORY__{name}": "False" for name in ("TARGET", "SPILL", "TERMINATE")}
    flags = "--no-nanny", "--memory-limit", "20MB"
    with scheduler(tmp_path) as (_, address), worker(address, tmp_path, *flags, env=always_paused):
        assert lab.run(*on(address), "backend.patience=2") == 2
        assert "paused for memory" in capsys.readouterr().err
        with worker(address, tmp_path, "--no-nanny"):
            lab.assert_a_rerun_recovers(*on(address))


def test_a_cluster_scales_up_from_no_workers(lab):
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=0, threads_per_worker=1, **private) as cluster:
        cluster.adapt(minimum=0, maximum=1)
        lab.assert_a_rerun_recovers(*on(cluster.scheduler_address))
