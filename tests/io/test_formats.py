"""Other programs' files."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

import rled
from rled import RledError
from rled.io.cells.cells import Cells
from rled.io.sources import blocks
from rled.io.sources.header import Wanted
from rled.io.sources.opening import open_table
from rled.io.spec import Spec
from tests.tables import SHOP, SHOP_TRANSITIONS, read, rows_of, tips, write

LOG = tips(60)
WRITERS = {
    "a.dta": lambda path: LOG.to_stata(path, write_index=False),
    "a.xpt": lambda path: pyreadstat.write_xport(LOG, path),
    "records.json": lambda path: LOG.to_json(path, orient="records"),
    "columns.json": LOG.to_json,
    "lists.json": lambda path: path.write_text(json.dumps(LOG.to_dict("list"))),
    "a.feather": LOG.to_feather,
    "a.jsonl.gz": lambda path: LOG.to_json(path, orient="records", lines=True),
    **dict.fromkeys(["a.zip", "a.csv.bz2", "a.csv.xz"], lambda path: LOG.to_csv(path, index=False)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_the_same_rows_and_a_cut_file_is_refused(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    assert rows_of(read(path)) == rows_of(read(LOG))
    path.write_bytes(path.read_bytes()[:-150])
    with pytest.raises(RledError, match=name):
        read(path)


def test_a_sas_transport_file_keeps_its_zeros():
    rows = rows_of(read(Path(__file__).with_name("three_rows.xpt")))
    assert [row[:3] for row in rows] == [([0], "tip", 1.5), ([2], "none", 0), ([-1.25], "tip", 3)]


@pytest.mark.parametrize(("name", "kind"), [("a.RData", "RData"), ("a.sav", "SPSS"), ("a.rds.gz", "RDS")])
def test_other_formats_are_refused_by_name(name, kind, tmp_path):
    with pytest.raises(RledError, match=f"{kind} files are not read"):
        read(write(tmp_path, b"\x1f\x8b\0", name))


def test_an_archive_of_several_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("a.csv", "b.csv", "__MACOSX/._a.csv"):
            archive.writestr(name, SHOP)
    with pytest.raises(RledError, match=r"holds 'a\.csv', 'b\.csv'; unpack"):
        read(tmp_path / "a.zip")


def test_a_column_in_the_names_of_folders(tmp_path):
    log = LOG.assign(town=["a/b", "Köln", None] * 20)
    log.to_parquet(folder := tmp_path / "run=1", partition_cols=["town"])
    for source in (folder, f"{folder}/*/*.parquet", sorted(folder.glob("*/*"))):
        assert sorted(rows_of(read(source))) == sorted(rows_of(read(log)))


def test_an_ignored_column_is_never_converted(tmp_path, monkeypatch):
    log = LOG.assign(tags=[[["a"], ["b", "c"]]] * 60, embedding=[np.zeros(1500)] * 60)
    log.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(RledError, match=r"'embedding'.*--ignore"):
        read(log)
    lengths, convert = [], Cells.of
    monkeypatch.setattr(Cells, "of", lambda values: lengths.append(len(values)) or convert(values))
    for source in (log, tmp_path / "a.parquet"):
        assert read(source, ignore="tags,embedding").schema.names == ["x"]
    assert len(lengths) == 2 * 3
    assert len(rled.fit(log=LOG, quiet=True).predict(tmp_path / "a.parquet")) == 60


def test_the_layouts_of_stable_baselines_and_of_imitation(tmp_path):
    seen, actions = np.arange(14.0).reshape(7, 2), np.array([0, 1, 1, 0, 1])
    starts = {"episode_starts": [1, 0, 0, 1, 0], "episode_returns": [3, 2], "rewards": np.ones(5)}
    np.savez(tmp_path / "a.npz", obs=seen[[0, 1, 2, 4, 5]], actions=actions[:, None], **starts)
    cuts = {"indices": [3], "terminal": [True, False], "infos": np.array([{}] * 5)}
    np.savez(tmp_path / "b.npz", obs=seen, acts=actions, rews=np.ones(5), **cuts)
    for name in ("a.npz", "b.npz"):
        shown = read(demos=tmp_path / name, last_row="truncated").demonstrations
        assert (shown.states[:, 0].tolist(), shown.episodes.tolist()) == ([0, 2, 4, 8, 10], [0, 0, 0, 1, 1])
    assert rows_of(read(tmp_path / "b.npz"))[2::2] == [([4, 5], 1, 1, [6, 7], False), ([10, 11], 1, 1, [12, 13], False)]


@pytest.mark.parametrize("block_bytes", [7, 2**20])
def test_a_fault_names_its_line_below_cells_that_span_lines(block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    lines = ["Title", "note,action,reward", *['"one,\r\ntwo\n",a,1', "", "b,a,2,", ' c, "a" ,3'] * 30, "d,a,none!"]
    with pytest.raises(RledError, match="line 183, column 'reward'"):
        read(write(tmp_path, "\r\n".join(lines).encode("utf-16")), encoding="utf-16")


def test_the_types_of_arrow():
    frame = pd.read_csv(io.StringIO(SHOP))
    table = pa.table(frame).cast(
        pa.schema(
            {
                "episode": pa.string(),
                "step": pa.uint8(),
                "stock": pa.float32(),
                "cost": pa.decimal128(18, 9),
                "action": pa.dictionary(pa.int8(), pa.string()),
                "reward": pa.float64(),
                "terminated": pa.bool_(),
                "truncated": pa.int8(),
            }
        )
    )
    views = pa.array(frame.episode.tolist(), pa.string_view())  # older Arrows crash on a view that a cast made
    table = table.set_column(0, "episode", views)
    assert rows_of(read(table)) == SHOP_TRANSITIONS


@pytest.mark.parametrize("index", ["__index_level_0__", "__null_dask_index__"])
def test_the_index_of_pandas_or_dask_is_no_state(index, tmp_path):
    LOG.assign(**{index: np.arange(60) % 20}).to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").schema.names == ["x"]


@pytest.mark.parametrize("suffix", [".feather", ".arrow"])
def test_a_folder_of_feather_files(suffix, tmp_path):
    LOG[:25].to_feather(tmp_path / f"a{suffix}")
    LOG[25:].to_feather(tmp_path / f"b{suffix}")
    assert rows_of(read(tmp_path)) == rows_of(read(LOG))


@pytest.mark.parametrize(
    ("kind", "marker"),
    [("Delta Lake", "_delta_log/0.json"), ("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/1.commit")],
)
def test_a_table_that_keeps_superseded_files_is_refused_however_it_is_reached(kind, marker, tmp_path, monkeypatch):
    LOG.assign(town=["a", "b"] * 30).to_parquet(table := tmp_path / "sales", partition_cols=["town"])
    (table / marker).parent.mkdir()
    (table / marker).touch()
    monkeypatch.chdir(table / "town=a")
    for source in (table, tmp_path, table / "town=b", f"{table}/*/*.parquet", sorted(table.glob("town=*/*")), "."):
        with pytest.raises(RledError, match=f"sales is a table of {kind}.*plain Parquet"):
            read(source)
    LOG.to_parquet(tmp_path / "sales.parquet")
    assert rows_of(read(tmp_path / "sales.parquet")) == rows_of(read(LOG))


@pytest.mark.parametrize("orient", ["columns", "records", "split", "table", "index"])
def test_json_has_a_limit_on_its_size_and_none_on_its_one_line(orient, tmp_path, monkeypatch):
    LOG.to_json(path := tmp_path / "a.json", orient=orient)
    monkeypatch.setattr(blocks, "MAX_LINE_BYTES", 100)
    assert rows_of(read(path)) == rows_of(read(LOG))
    assert rled.fit(log=LOG, quiet=True).predict(path).shape == (60,)
    monkeypatch.setattr(blocks, "MAX_BYTES", 500)
    with pytest.raises(RledError, match="limit of 500 bytes"):
        read(path)


def test_a_named_index_in_json_is_a_column(tmp_path):
    pd.read_csv(io.StringIO(SHOP)).set_index(["episode", "step"]).to_json(tmp_path / "a.json", orient="table")
    assert rows_of(read(tmp_path / "a.json")) == SHOP_TRANSITIONS


@pytest.mark.parametrize("text", ["3", '{"columns": ["a"], "data": [[1, 2]]}', "[" * 100_000], ids=range(3))
def test_json_that_is_no_table(text, tmp_path):
    with pytest.raises(RledError, match="holds no table"):
        read(write(tmp_path, text, "a.json"))


def cells_of(source, **keywords):
    table = open_table(source, "log", Wanted(Spec.of(keywords)))
    return {name: table[name].texts() for name in table.columns}


@pytest.mark.parametrize("version", [5, 8])
def test_a_sas_transport_file_keeps_a_last_row_that_ends_blank(version, tmp_path):
    log = pd.DataFrame({"x": [0, 2, 1], "reward": [1.5, 0, 3], "action": ["a rather long name", "none", "tip"]})
    pyreadstat.write_xport(log, tmp_path / "a.xpt", file_format_version=version)
    assert rows_of(read(tmp_path / "a.xpt")) == rows_of(read(log))


def test_dates_durations_and_accents_in_a_sas_transport_file(tmp_path):
    frame = pd.DataFrame({"day": [366, None], "month": 31, "moment": 86_461, "wait": 90_000, "town": "K?ln"})
    formats = {"day": "YYMMDD10.", "month": "MONYY7.", "moment": "DATETIME20.", "wait": "TIME8."}
    pyreadstat.write_xport(frame, path := tmp_path / "a.xpt", variable_format=formats)
    path.write_bytes(path.read_bytes().replace(b"K?ln", "Köln".encode("latin-1")))
    with pytest.raises(RledError, match="--encoding"):
        cells_of(path)
    assert cells_of(path, encoding="latin-1") == {
        "day": ["1961-01-01 00:00:00", ""],
        "month": ["1960-02-01 00:00:00"] * 2,
        "moment": ["1960-01-02 00:01:01"] * 2,
        "wait": ["90000.0"] * 2,
        "town": ["Köln"] * 2,
    }


@pytest.fixture
def survey(tmp_path):
    frame = pd.DataFrame({"age": [30, 98, 99], "area": [1, 2, 1], "action": [0, 5, 5], "reward": [0, 1, 1]})
    labels = {
        "age": {98: "refused", 99: "refused"},
        "area": {1: "north", 2: "south"},
        "action": {0: "control", 5: "treated"},
        "reward": {0: "no purchase", 1: "bought"},
        "stayed": {1: "Yes", 2: "No"},
    }
    frame.assign(stayed=[1, 2, 1]).to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels)
    return tmp_path / "a.dta"


def test_stata_gives_labels_for_categories_and_numbers_for_quantities(survey):
    experience = read(survey, ignore="stayed")
    assert [row[:3] for row in rows_of(experience)] == [
        ([30, 0], "control", 0),
        ([98, 1], "treated", 1),
        ([99, 0], "treated", 1),
    ]
    assert experience.schema.columns[1].categories == ("north", "south")
    assert "'age', 'reward': read as its numbers" in experience.account.text()


def test_a_role_decides_between_the_numbers_and_the_labels_of_stata(survey):
    assert cells_of(survey, action_step=5)["action"] == ["0", "5", "5"]
    assert cells_of(survey, outcome="area")["area"] == ["1", "2", "1"]
    assert cells_of(survey, categorical="age")["age"] == ["30", "refused", "refused"]
    assert read(survey, reward="stayed", ignore="reward").log.rewards.tolist() == [1, 0, 1]


def test_a_policy_gets_numbers_from_stata_though_each_of_them_has_a_label(tmp_path):
    states = pd.DataFrame({"x": [-2, 2]})
    states.to_stata(tmp_path / "a.dta", value_labels={"x": {-2: "or less", 2: "or more"}})
    assert list(rled.fit(log=tips(), quiet=True).predict(tmp_path / "a.dta")) == ["none", "tip"]


@pytest.mark.parametrize(
    ("lengths", "terminal", "last_row", "ends"),
    [
        ([4, 2, 4, 3], [1, 1, 1, 0], None, [5]),
        ([3, 3, 3], [1, 1, 1], None, []),
        ([3, 3, 2], [1, 1, 0], "terminated", [2, 5]),
        ([2, 3], [1, 0], None, [1]),
    ],
)
def test_a_time_out_of_imitation_is_no_end(lengths, terminal, last_row, ends):
    n = sum(lengths)
    arrays = {"obs": np.arange(n + len(lengths)) / 2, "acts": np.arange(n) % 2, "rews": np.ones(n)}
    experience = read(arrays | {"indices": np.cumsum(lengths[:-1]), "terminal": terminal}, last_row=last_row)
    assert (len(experience.log), np.flatnonzero(experience.log.terminated).tolist()) == (n, ends)
    assert ("--last-row terminated" in experience.account.text()) == (len(ends) < sum(terminal))


def as_spark_writes(cell):
    if not set(cell) & set('",\n'):
        return cell
    return '"' + cell.replace("\\", "\\\\").replace('"', '\\"') + '"'


def notes_file(folder, notes):
    return write(folder, "note,action,reward\n" + "".join(f"{note},a,1\n" for note in notes))


@pytest.mark.parametrize("block_bytes", [7, 2**20])
@pytest.mark.parametrize(
    "first", ['say "hi", ok', '5"', 'x",y', "a\\b, c", 'two\nlines\nof "text"', "C:\\a,b\\", 'a"\nb']
)
def test_the_csv_of_spark(first, block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    notes = ["a, b", first, *["plain"] * 120, "\\\\host\\dir\\", '{"k": "v", "n": 1}', '\\"', '"', "x,\ny"]
    path = notes_file(tmp_path, map(as_spark_writes, notes))
    for source in (path, io.BytesIO(path.read_bytes())):
        assert cells_of(source)["note"] == notes


@pytest.mark.parametrize("first", ["C:\\dir\\", "\\", "\\\\host\\", "a\\\\", 'a\\", b', '{"k": "\\"v\\""}'])
def test_backslashes_in_ordinary_csv_are_kept(first, tmp_path):
    notes = [first, "D:\\", ", x", 'say "hi"']
    path = notes_file(tmp_path, ['"' + note.replace('"', '""') + '"' for note in notes])
    assert cells_of(path)["note"] == notes
    assert "may be escapes" not in read(path).account.text()


def test_backslashes_that_may_be_escapes_are_kept_with_a_note(tmp_path):
    path = notes_file(tmp_path, [r'"a\\b, c"', "d"])
    assert cells_of(path)["note"] == [r"a\\b, c", "d"]
    assert "may be escapes" in read(path).account.text()


@pytest.mark.parametrize(
    "notes", [[r'"say \"hi\", ok"', r'"C:\"'], [r'"C:\"', r'"say \"hi\", ok"'], ['"a ""b"""', r'"5\""']]
)
def test_a_mix_of_both_ways_to_quote_is_refused_by_its_cause(notes, tmp_path):
    with pytest.raises(RledError, match="escaped with a backslash, but not throughout"):
        read(notes_file(tmp_path, notes))


def test_a_sas_transport_file_of_several_tables_is_refused(tmp_path):
    pyreadstat.write_xport(LOG, path := tmp_path / "a.xpt", file_format_version=5)
    path.write_bytes(path.read_bytes() + path.read_bytes()[3 * 80 :])
    with pytest.raises(RledError, match="several tables"):
        read(path)
