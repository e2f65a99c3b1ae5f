"""Damaged tables and policy files give a result or a clear error, within a cap on memory and time.

Each kind runs in a process of its own, `python -m tests.test_fuzzed_files KIND FOLDER CASES`, so that the caps
and any crash stay there.
"""

import io
import json
import random
import resource
import signal
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rled
from rled.data.archive import read_arrays, write_arrays
from tests.support import ROOT
from tests.tables import SHOP, read

PIECES = [
    b"",
    b",",
    b";",
    b"\n",
    b'"',
    b"\r",
    b"\0",
    b"\xff",
    b"nan",
    b"1e999",
    b"-",
    b"|",
    b"9" * 30,
    b"next_",
    b"1/2/25",
]
ODD_VALUES = [None, -1, 0, 2**62, 1e308, "", "x", [], [[]], {}, {"array": "array0"}, {"part": "table", "fields": {}}]
MEMORY, SECONDS = 6 * 2**30, 60


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 6])):
        start, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        piece = rng.choice([rng.choice(PIECES), rng.randbytes(1), data[other : other + 12]])
        data[start : start + rng.choice([0, len(piece), len(piece), 9])] = piece
    return bytes(data)


def table_case(suffix, folder):
    frame, buffer = pd.read_csv(io.StringIO(SHOP)), io.BytesIO()
    frame = frame.assign(kind=list("uvuvuv"), allowed_actions="buy|keep", action_probability=0.5)
    {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[suffix](buffer, index=False)
    path = folder / f"log.{suffix}"

    def case(rng):
        path.write_bytes(damaged(buffer.getvalue(), rng))
        read(path, drop_invalid=rng.random() < 0.5).account.text()

    return case


def policy_case(folder):
    """Most cases are sound archives with odd contents, since a checksum stops most damage to the bytes."""
    originals, path = sorted((ROOT / "tests/policies/format1").glob("*.rled")), folder / "policy.rled"

    def case(rng):
        original = rng.choice(originals)
        arrays = read_arrays(original)
        manifest = json.loads(arrays.pop("policy.json").tobytes())
        if rng.random() < 0.5:
            node, key = rng.choice(list(places(manifest)))
            node[key] = rng.choice(ODD_VALUES)
        else:
            name = rng.choice(sorted(arrays))
            array = arrays[name]
            changes = [array[:-1], array.ravel(), array[::-1], array.astype(float), np.full(array.shape, 10**9)]
            arrays[name] = rng.choice([*changes, array * np.nan, array[:0], np.array(["x"])])
        write_arrays(path, arrays | {"policy.json": json.dumps(manifest).encode()})
        if rng.random() < 0.2:
            path.write_bytes(damaged(original.read_bytes(), rng))
        rled.load(path).predict(original.with_name("states.csv"))

    return case


def places(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 3)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def fuzz(kind, folder, n_cases):
    case = policy_case(folder) if kind == "policy" else table_case(kind, folder)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    warnings.simplefilter("ignore")
    outcomes = Counter()
    for seed in range(n_cases):
        signal.alarm(SECONDS)
        try:
            case(random.Random(seed))
            outcomes["read"] += 1
        except rled.RledError:
            outcomes["refused"] += 1
    print(json.dumps(outcomes))


@pytest.mark.parametrize(("kind", "n_cases"), [("csv", 500), ("parquet", 150), ("xlsx", 60), ("policy", 250)])
def test_a_result_or_a_clear_error(kind, n_cases, tmp_path):
    command = [sys.executable, "-m", "tests.test_fuzzed_files", kind, tmp_path, str(n_cases)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert json.loads(done.stdout).keys() == {"read", "refused"}


if __name__ == "__main__":
    fuzz(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
