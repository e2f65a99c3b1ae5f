"""Installed from a wheel or a git URL, rled works away from its checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, run_rled

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
PIP = [sys.executable, "-m", "pip", "--quiet"]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def shipped(package):
    files = (Path(folder, name) for folder, _, names in os.walk(package, followlinks=True) for name in names)
    return {file.relative_to(package) for file in files if "__pycache__" not in file.parts}


@pytest.fixture
def source(tmp_path):
    """A repository with the working tree's files."""
    folder = tmp_path / "source"
    for name in ("rled", "conf"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / name, folder)
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        call(*GIT, *command, cwd=folder)
    return folder


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_the_main_command_works_once_installed(origin, source, tmp_path):
    requirement, commit = f"git+{source.as_uri()}", call(*GIT, "rev-parse", "HEAD", cwd=source).strip()
    if origin == "wheel":  # from a clone without symbolic links, which also works as it is
        (source / "rled/conf").unlink()
        (source / "rled/conf").write_text("../conf")
        assert "Garnet" in call(sys.executable, "-m", "rled.run", "--cfg", cwd=source)
        call(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        (requirement,), commit = tmp_path.glob("*.whl"), None
    venv.create(tmp_path / "venv", symlinks=True)
    call(*PIP, "--python", tmp_path / "venv/bin/python", "install", "--no-deps", requirement)
    shutil.rmtree(source)
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    assert shipped(site / "rled") == shipped(ROOT / "rled")

    # The dependencies are borrowed. A plain path does not bring their folder's editable install with it.
    (site / "dependencies.pth").write_text(str(Path(np.__file__).parents[1]))
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "NUMBA_DISABLE_JIT": "1"}  # compiling is slow
    command = ["bin/rled", "run"] if origin == "wheel" else ["bin/python", "-m", "rled.run"]
    small = ["env.side=2", "algo=lspi", "n_envs=1", "n_datasets=2", "n_jobs=1"]
    call(tmp_path / "venv" / command[0], *command[1:], *small, cwd=tmp_path, env=environment)
    assert "\ngarnet,lspi,env.side=2," in (tmp_path / "outputs/runs/summary.csv").read_text()
    assert json.loads((tmp_path / "outputs/runs/provenance.json").read_text())[0]["commit"] == commit


@pytest.mark.parametrize("command", [[], ["run"]])
def test_help_loads_nothing_slow(command):
    shown = run_rled(*command, "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert shown.stdout.startswith("usage: rled")
    assert "argparse" in loaded
    assert not loaded & {"numpy", "pandas", "hydra", "numba", "sklearn", "matplotlib"}


def test_ctrl_c_during_the_first_imports_gives_no_traceback(tmp_path):
    (tmp_path / "argparse.py").write_text("raise KeyboardInterrupt")
    stopped = run_rled("fit", cwd=tmp_path)
    assert (stopped.returncode, stopped.stderr) == (130, "stopped\n")


def test_a_run_needs_no_signal_masks_and_prints_to_any_code_page(tmp_path):
    """As on Windows."""
    (tmp_path / "sitecustomize.py").write_text("import signal\ndel signal.pthread_sigmask")
    windows = {"PYTHONPATH": str(tmp_path), "PYTHONIOENCODING": "cp1252"}
    small = ["env.side=2", "algo=lspi", "n_envs=1", "n_datasets=1", "n_jobs=1", "out=γ"]
    assert "Files in γ" in run_rled("run", *small, cwd=tmp_path, env=windows).stdout
    for command in (["run"], ["fit"], []):
        assert run_rled(*command, "--help", env=windows).returncode == 0
