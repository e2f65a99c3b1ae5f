"""Stores of every format stay readable, and no file in one can do more than cause a warning or a clear error."""

import hashlib
import json
import os
import shutil
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rled import cli
from rled.errors import RledError
from rled.experiment import store
from rled.experiment.records import FORMAT
from rled.experiment.store import Store
from rled.experiment.summary import read_contents, summarise
from rled.reporting.claims import write_claims
from tests.support import ROOT

KEPT = ROOT / "tests/experiment/formats"
DOCUMENTS = sorted((KEPT / "1/store").glob("*/*.json"))
ODD_VALUES = [None, True, -1, 0, 1, 2**63 - 1, 10**30, 0.5, 1e308, -1e100, "", "é\0\n$", "../x", [], [0], {}, [[]]]


def copy_of(version, folder):
    return shutil.copytree(KEPT / f"{version}/store", folder / "store")


def plant(folder, content):
    """With a valid checksum, so that the content reaches the decoder."""
    path = folder / f"{hashlib.sha256(content).hexdigest()[:32]}.json"
    path.write_bytes(content)
    return path


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        if key not in ("config", "versions"):  # free-form
            yield from places(node[key])


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_store_of_each_format_gives_the_files_that_it_gave_then(version, tmp_path, capsys):
    copy_of(version, tmp_path)
    assert cli.main(["report", str(tmp_path)]) == 0
    assert capsys.readouterr().err == ""
    for name in ("summary.csv", "scores.csv", "warnings.csv"):
        assert (tmp_path / name).read_bytes() == (KEPT / str(version) / name).read_bytes()


def test_a_newer_format_is_refused_and_left_in_place(tmp_path, capsys):
    path = plant(copy_of(1, tmp_path) / "batches", b'{"format": %d}' % (FORMAT + 1))
    assert cli.main(["report", str(tmp_path)]) == 2
    assert "from a newer rled" in capsys.readouterr().err
    assert path.exists()


def test_a_folder_without_a_store_is_refused(tmp_path, capsys):
    assert cli.main(["report", str(tmp_path)]) == 2
    assert "holds no result store" in capsys.readouterr().err


def test_files_that_would_hang_or_exhaust_a_reader_are_set_aside_unread(tmp_path, capsys):
    batches = copy_of(1, tmp_path) / "batches"
    n_fits = len(read_contents(Store(tmp_path)).scores)
    os.mkfifo(batches / "pipe.json")
    (batches / "folder.json").mkdir()
    (batches / "endless.json").symlink_to("/dev/zero")
    with (batches / "huge.json").open("wb") as file:
        file.truncate(store.MAX_DOCUMENT_BYTES + 1)
    plant(batches, b'{"format": 1, "deep": ' + b"[" * 100_000)
    assert len(read_contents(Store(tmp_path)).scores) == n_fits
    assert capsys.readouterr().err.count("is damaged") == 5


@settings(max_examples=30)
@given(data=st.data())
def test_fuzzed_documents_give_a_result_or_a_clear_error_in_little_memory(data, tmp_path_factory):
    out, original = tmp_path_factory.mktemp("fuzz"), data.draw(st.sampled_from(DOCUMENTS))
    folder, content = copy_of(1, out) / original.parent.name, original.read_bytes()
    if data.draw(st.integers(0, 4)):
        document = json.loads(content)
        for _ in range(data.draw(st.integers(1, 2))):
            node, key = data.draw(st.sampled_from(list(places(document))))
            node[key] = json.loads(json.dumps(data.draw(st.sampled_from(ODD_VALUES))))
        content = json.dumps(document).encode()
    else:
        cut = data.draw(st.integers(0, len(content)))
        content = content[:cut] + data.draw(st.binary(max_size=4)) + content[cut + data.draw(st.integers(0, 40)) :]
    if data.draw(st.booleans()):
        (folder / original.name).unlink()
    plant(folder, content)

    tracemalloc.start()
    try:
        with suppress(RledError):
            contents = read_contents(Store(out))
            assert summarise(contents.scores)["n"].sum() == len(contents.scores)
            write_claims(contents, out)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
