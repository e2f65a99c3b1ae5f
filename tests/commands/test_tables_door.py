"""The commands as a user types them."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from rled.cli import main
from tests.support import run_rled


@pytest.fixture
def rled(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with an awkward name, and gives its status, output and messages."""
    folder = tmp_path / "mes données (1), v=2"
    folder.mkdir()
    monkeypatch.chdir(folder)

    def run(line):
        return main(line.split()), *capsys.readouterr()

    return run


@pytest.mark.slow
def test_the_first_five_minutes(rled):
    rled("sample --log-episodes 200")
    status, out, err = rled("fit --demos sample/demos.csv --log sample/log.csv -o é.rled --report report.html")
    assert (status, out) == (0, "Policy written to é.rled\nReport written to report.html\n")
    assert "Fitting guided, the default" in err
    header, *rows = csv.reader(rled("predict é.rled sample/states.csv --scores")[1].splitlines())
    assert len(rows) == 20
    for action, *scores in rows:
        assert float(scores[header.index(f"score_{action}") - 1]) == max(map(float, scores))
    result = json.loads(rled("evaluate é.rled --log sample/held_out.csv --json")[1])
    assert result["behaviour"]["estimate"] < result["estimate"]
    assert result["ci_low"] < result["estimate"] < result["ci_high"]
    assert isinstance(result["warnings"], list)
    assert "Did the log help?" in rled("compare --demos sample/demos.csv --log sample/log.csv --algos lspi")[1]


def test_formulas_stay_text_and_numbers_stay_numbers(rled):
    labels = ["=1+1", "@cmd", "-2+3", "-5", "+0.5", "a, b"]
    with Path("demos.csv").open("w") as file:
        csv.writer(file).writerows([["x", "action"], *list(enumerate(labels)) * 9])
    rled("fit --demos demos.csv --algo clone")
    rled("predict policy.rled demos.csv -o out.csv")
    written = [row[0] for row in csv.reader(Path("out.csv").read_text().splitlines())]
    assert written[:7] == ["action", "'=1+1", "'@cmd", "'-2+3", "-5", "+0.5", "a, b"]


def test_an_arbitrary_choice_is_pointed_out(rled):
    Path("log.csv").write_text("x,action,reward,next_x\n1,a,1,1\n1,b,0,1\n")
    Path("states.csv").write_text("x\n1\n7\n")
    rled("fit --log log.csv --algo lspi")
    assert "every action 0 in 1 of the rows" in rled("predict policy.rled states.csv")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit --demos nowhere.csv", "cannot read nowhere.csv"),
        ("fit --demos demos.csv -o ./demos.csv", "would be written over"),
        ("fit --demos demos.csv --algo classif --set n_trees", "expected key=value"),
        ("fit --demos demos.csv --algo classif --set n_trees=many", "algo.n_trees=many"),
        ("predict demos.csv demos.csv", "another kind of file"),
        ("predict policy.rled demos.csv -o out.xlsx", "written as CSV"),
        ("evaluate policy.rled --log demos.csv", "has no column 'reward'"),
        ("evaluate policy.rled --env CartPole-v1", "numbered actions"),
        ("compare --demos demos.csv", "--log"),
        ("sample -o .", "--force"),
        ("sample --env hiway", "did you mean 'highway'"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(rled, line, message):
    Path("demos.csv").write_text("x,action\n1,a\n2,b\n")
    rled("fit --demos demos.csv --algo classif")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = rled(line)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_full_disk_leaves_the_earlier_policy_whole(rled):
    """A limit on the size of files fails a write in the middle, as a full disk does."""
    Path("demos.csv").write_text("x,action\n1,a\n2,b\n")
    rled("fit --demos demos.csv --algo clone")
    before = Path("policy.rled").read_bytes()
    limited = "import resource, sys; from rled.cli import main; resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))"
    command = [
        sys.executable,
        "-B",
        "-c",
        f"{limited}; sys.exit(main())",
        "fit",
        "--demos=demos.csv",
        "--algo=clone",
        "--seed=1",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, "error: cannot write policy.rled: File too large")
    assert Path("policy.rled").read_bytes() == before
    assert sorted(path.name for path in Path().iterdir()) == ["demos.csv", "policy.rled"]


def test_help_imports_nothing_heavy():
    done = run_rled("fit", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "--drop-invalid" in done.stdout
    assert not {"numpy", "pandas", "hydra"} & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
