"""Random tables come back as the same records in every format."""

import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rled.errors import RledError
from rled.io import table as tables
from rled.io.reading import open_tables, read_experience
from rled.io.sources import blocks, delimited
from rled.io.spec import Spec

ODD_CELLS = [
    *["", " ", "NA", "nan", "None", "-nan", "inf", "1e40", "abc", "007", "+1", "-0", "1.0", " 2", "0x10", "1_0", "1e3"],
    *["1,234", "1.234", "2,5", "5%", "$3", "TRUE", "9007199254740993", '"', '5"', ' "a,b"', '"a\nb"', '"7"', "é", "\0"],
]


def random_table(rng):
    n = 4 * rng.integers(2, 9)
    gappy = np.where(rng.random(n) < 0.2, np.nan, (rng.normal(size=n) + 0.25).round(2))
    return pd.DataFrame(
        {
            "episode": np.arange(n) // 4 + rng.choice([0, 2**40]),
            "step": np.arange(n) % 4,
            "size": [float(f"{value:.9g}") for value in rng.normal(size=n) * 10.0 ** rng.integers(-9, 9)],
            "gappy": np.append(0.5, gappy[1:]),
            "count": rng.integers(-5, 5000, n),
            "town": rng.choice(["Köln", "a, b", 'say "hi"', "x;y"], n),
            "action": rng.choice([[0, 1], ["call", "wait"]][rng.integers(2)], n),
            "reward": rng.normal(size=n).round(2),
            "terminated": 1 * (np.arange(n) % 4 == 3),
        }
    )


def outcome(source, **options):
    """All that is read and said, or the error."""
    options = Spec(**options)
    try:
        read = read_experience(open_tables(None, source, options), options)
    except RledError as error:
        return str(error)
    return (
        read.schema,
        {
            name: np.nan_to_num(getattr(part, "values", part) + 0, nan=-7e77).tobytes()
            for name, part in read.log._arrays().items()
        },
        read.account.text(),
    )


def spellings(frame, folder):
    def saved(name, content):
        (folder / name).write_bytes(content)
        return folder / name

    plain = frame.to_csv(index=False)
    yield from (pa.table(frame), frame.convert_dtypes(), frame.to_dict("records"), io.StringIO(plain))
    yield saved("plain.csv", plain.encode())
    yield saved("packed.csv.gz", gzip.compress(plain.encode()))
    yield saved("titled.csv", f"Export\n\n{plain}\n\n".encode("utf-8-sig"))
    yield saved("german.csv", frame.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode())
    yield saved("quoted.tsv", frame.to_csv(sep="\t", quoting=csv.QUOTE_ALL, na_rep="NULL").encode())
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    yield saved("lines.jsonl", "\n".join(map(json.dumps, records)).encode())
    yield saved("typed.parquet", frame.to_parquet())
    yield [saved(f"part{i}.csv", part.to_csv(index=False).encode()) for i, part in enumerate([frame[:5], frame[5:]])]
    frame.to_excel(folder / "book.xlsx", index=False)
    yield folder / "book.xlsx"


@pytest.mark.parametrize("seed", range(8))
def test_every_format_gives_the_same_records(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_MANY_DECIMALS", [2, 64][seed % 2])
    frame = random_table(np.random.default_rng(seed))
    expected = outcome(frame)[:2]
    assert expected[1]["rewards"] == (frame["reward"].to_numpy() + 0).tobytes()
    for source in spellings(frame, tmp_path):
        assert outcome(source)[:2] == expected, source


@settings(max_examples=120)
@given(st.integers(0, 10**6), st.lists(st.sampled_from(ODD_CELLS), max_size=2), st.sampled_from(",;\t"))
def test_neither_the_size_of_blocks_nor_parsing_numbers_early_matters(tmp_path_factory, seed, odd, separator):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "both.csv"
    frame = random_table(rng).replace({"town": {"a, b": "a", "x;y": "b", 'say "hi"': "c"}})
    text = frame.to_csv(index=False, sep=separator, decimal=",."[separator == "," or rng.integers(2)])
    rows = [line.split(separator) for line in text.splitlines()]
    for cell in odd:
        rows[rng.choice([-1, rng.integers(1, len(rows))])][rng.integers(len(rows[0]))] = cell
    clutter = [[""], [""] * len(rows[0]), [" "] * len(rows[0]), ["NA"] * len(rows[0]), rows[0], ["Total", "3"]]
    if rng.random() < 0.4:
        rows.insert(rng.integers(len(rows) + 1), clutter[rng.integers(len(clutter))])
    ending = str(rng.choice(["\n", "\n", "\r\n", "\r"]))
    path.write_bytes((ending.join(map(separator.join, rows)) + ending * rng.integers(3)).encode())
    choices = [
        {},
        {"drop_invalid": True},
        {"categorical": ("gappy", "count")},
        {"decimal": ","},
        {"exact_labels": True},
    ]
    options = choices[rng.integers(len(choices))]

    careful = outcome(path, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_MANY_DECIMALS", 4)
        patch.setattr(delimited, "HEAD_ROWS", 10)
        patch.setattr(blocks, "BLOCK_BYTES", 170)
        assert outcome(path, **options) == careful


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz", "log.jsonl", "log.parquet"])
def test_the_limit_on_rows_is_exact(name, tmp_path, monkeypatch):
    frame, path = random_table(np.random.default_rng(0)), tmp_path / name
    if "csv" in name:
        frame.to_csv(path, index=False)
    else:
        frame.to_parquet(path) if "parquet" in name else frame.to_json(path, orient="records", lines=True)
    monkeypatch.setattr("rled.io.sources.scanning._can_scan", lambda file, wanted: False)
    monkeypatch.setattr(tables, "MAX_ROWS", len(frame))
    assert not isinstance(outcome(path), str)
    monkeypatch.setattr(tables, "MAX_ROWS", len(frame) - 1)
    assert "more than the limit" in outcome(path)
