"""Full disks, read-only folders and damaged files."""

import os
import shlex
import shutil
import subprocess
import threading

import pytest

from rled.experiment.store import Store
from rled.reporting.final_stage import write_report
from tests.faults.lab import HERE, finish
from tests.support import ROOT

# Root ignores permissions unless it gives up the right to.
OBEYING_PERMISSIONS = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def make_read_only(folder):
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)


@pytest.mark.slow
def test_the_disk_fills_up_during_a_run(lab, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=12k", "tmpfs", str(disk)]
    if not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, *mount], capture_output=True).returncode:
        pytest.skip("this system gives a process no mounts of its own")
    # The small disk ends with its namespace, so what reached it is copied out.
    script = f'{shlex.join(mount)}; "$@"; status=$?; cp -r {shlex.join([str(disk), str(lab.out)])}; exit $status'
    status, messages = finish(lab.start(f"out={disk}", prefix=[*OWN_MOUNTS, "sh", "-c", script, "sh"]))
    assert status == 2
    assert messages.endswith(": No space left on device\n")
    assert len(lab.batches()) == 2
    assert not list(lab.out.rglob("*.partial"))
    lab.assert_a_rerun_recovers()


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs the device that is always full")
@pytest.mark.slow
def test_the_disk_is_full_at_the_final_stage(lab, capsys):
    lab.out.mkdir()
    (lab.out / "summary.csv").symlink_to("/dev/full")
    assert lab.run() == 2
    assert capsys.readouterr().err.endswith("summary.csv: No space left on device\n")
    (lab.out / "summary.csv").unlink()
    lab.assert_a_rerun_recovers()


@pytest.mark.slow
def test_a_read_only_folder_is_refused_before_any_fit(lab):
    lab.out.mkdir(mode=0o555)
    status, messages = finish(lab.start(prefix=OBEYING_PERMISSIONS))
    assert status == 2
    assert messages.startswith(f"error: cannot write {lab.out}")
    assert messages.endswith(": Permission denied\n")


@pytest.mark.slow
def test_the_install_folder_and_home_are_read_only(lab, tmp_path):
    site, home = tmp_path / "site", tmp_path / "home"
    shutil.copytree(ROOT / "rled", site / "rled", ignore=shutil.ignore_patterns("__pycache__"))
    home.mkdir(mode=0o555)
    make_read_only(site)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": os.pathsep.join(map(str, [site, HERE]))}
    environment["ORDERS"] = str(lab.orders)
    status, messages = finish(lab.start(prefix=OBEYING_PERMISSIONS, env=environment, cwd=site))
    assert status == 0
    assert "set NUMBA_CACHE_DIR to a writable folder" in messages
    assert not list(site.rglob("__pycache__"))
    assert lab.summary() == lab.undisturbed


def test_damaged_documents_are_reported_set_aside_and_computed_again(lab, capsys):
    assert lab.run() == 0
    truncated, garbled, *_ = lab.batches()
    (emptied,) = lab.out.glob("store/runs/*.json")
    truncated.write_bytes(truncated.read_bytes()[:100])
    garbled.write_bytes(garbled.read_bytes().replace(b'"loss":[0.', b'"loss":[1.'))  # still valid JSON
    emptied.write_bytes(b"")
    assert lab.run() == 0
    messages = capsys.readouterr().err
    for path in (truncated, garbled, emptied):
        assert messages.count(f"{path} is damaged") == 1
        assert (lab.out / "store/damaged" / path.name).exists()
    assert lab.summary() == lab.undisturbed


@pytest.mark.slow
def test_a_report_waits_for_another_runs_report(lab):
    assert lab.run() == 0
    (lab.out / "summary.csv").unlink()
    later = threading.Thread(target=write_report, args=[lab.out])
    with Store(lab.out).reporting():
        later.start()
        later.join(timeout=0.5)
        assert not (lab.out / "summary.csv").exists()
    later.join()
    assert lab.summary() == lab.undisturbed
