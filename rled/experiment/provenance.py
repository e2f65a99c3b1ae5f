"""Which code a result came from."""

import hashlib
import json
import platform
import subprocess
import sys
from collections.abc import Iterable
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from rled.experiment.records import Run, spelled

PACKAGE = Path(__file__).parents[1]
NUMERICAL_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "clarabel", "lightgbm")
_NUMERICAL_FOLDERS = ("data", "trees", "features", "policies", "mdp", "nuisance", "study", "ope", "algos", "envs")
_NUMERICAL_FILES = (
    "arrays.py",
    "streams.py",
    "compiled.py",
    *(f"experiment/{name}.py" for name in ("tasks", "jobs", "exact", "rollouts")),
)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()[:20]


def numerical_files() -> list[Path]:
    files = [file for folder in _NUMERICAL_FOLDERS for file in (PACKAGE / folder).rglob("*.py")]
    return files + [PACKAGE / name for name in _NUMERICAL_FILES]


@cache
def numerical_digest() -> str:
    """Changes whenever our numerical code or a numerical library does."""
    return digest([_source_digest(numerical_files()), [metadata.version(name) for name in NUMERICAL_LIBRARIES]])


@cache
def plugin_digest(cls: type) -> str:
    """A digest of the outside packages that define `cls` and its bases, helper modules included."""
    files: list[Path] = []
    for name in {base.__module__.partition(".")[0] for base in cls.__mro__} - {"rled", *sys.stdlib_module_names}:
        module = sys.modules[name]
        if hasattr(module, "__path__"):
            files += [file for folder in module.__path__ for file in Path(folder).rglob("*.py")]
        elif source := getattr(module, "__file__", None):
            files.append(Path(source))
    return _source_digest(files)


def versions() -> dict[str, str]:
    packages = ("rled", *NUMERICAL_LIBRARIES, "pandas", "hydra-core", "joblib")
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in packages}


def commit() -> str | None:
    """The commit of the checkout that rled runs from, or of the git URL that it was installed from."""
    if not (PACKAGE.parent / ".git").exists():
        origin = json.loads(metadata.distribution("rled").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    git = partial(subprocess.check_output, cwd=PACKAGE.parent, text=True, stderr=subprocess.DEVNULL)
    try:
        # Published results are tracked, and writing them changes no code.
        changes = git(["git", "status", "--porcelain", "--untracked-files=no", "--", ":!outputs"])
        return git(["git", "rev-parse", "HEAD"]).strip() + ("-dirty" if changes else "")
    except (OSError, subprocess.CalledProcessError):
        return None


def readable(run: Run) -> dict[str, Any]:
    """A run in a screen or two: each learner and environment once, with the values that its settings took."""
    taken: dict[str, dict[str, list[Any]]] = {}
    for request in run.requests:
        label, config = request.label, request.config
        sizes = {"n_envs": request.n_envs, "n_datasets": request.n_datasets, "seed": label.seed}
        parts = {f"env={label.env}": config.get("env", {}) | sizes, f"algo={label.algo}": config.get("algo", {})}
        for part, settings in (parts | {"dataset": config.get("dataset", {})}).items():
            for key, value in settings.items():
                if value not in (values := taken.setdefault(part, {}).setdefault(key, [])):
                    values.append(value)
    return {
        **{name: getattr(run, name) for name in ("sequence", "started", "commit", "code", "command", "versions")},
        "fits": sum({request.key: request.n_envs * request.n_datasets for request in run.requests}.values()),
        "settings": {
            part: " ".join(f"{key}={','.join(map(spelled, values))}" for key, values in settings.items())
            for part, settings in sorted(taken.items())
        },
    }


def _source_digest(files: Iterable[Path]) -> str:
    return digest(sorted(hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest() for file in files))
