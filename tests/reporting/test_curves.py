import numpy as np
import pytest
from matplotlib.figure import Figure as Canvas

from rled.experiment.records import Figure
from rled.reporting.final_stage import write_report
from tests.experiment.stores import add_run, label
from tests.support import run_rled

FIGURES = {
    "loss": Figure("grid", "expert_horizon", scale="log", title="$5 a_b"),
    "std": Figure("grid", "expert_horizon", metric="std"),
}


def test_figures_show_the_summary_and_tell_lines_apart_in_grey(tmp_path, monkeypatch):
    rng, drawn, save = np.random.default_rng(0), {}, Canvas.savefig
    monkeypatch.setattr(Canvas, "savefig", lambda self, *a, **k: (drawn.setdefault(self), save(self, *a, **k)))
    lines = [("apid", ""), ("mine", ""), ("residual1", ""), ("residual1", "algo.n_trees=5")]
    losses = {
        label(algo=algo, params=params, expert_horizon=size): rng.random((3, 4))
        for algo, params in lines
        for size in (5, 20)
    }
    add_run(tmp_path, losses, grid="grid", figures=FIGURES)
    add_run(tmp_path, {label(algo="lspi"): [[1.0]]})  # not in the grid
    summary = write_report(tmp_path).summary.query("algo != 'lspi'")

    for metric, figure in zip(FIGURES, drawn, strict=True):
        (axes,) = figure.axes
        assert [line.get_label() for line in axes.lines] == ["APID", "mine", "Residual1", "Residual1 algo.n_trees=5"]
        assert np.concatenate([line.get_ydata() for line in axes.lines]) == pytest.approx(summary[metric])
        assert len({(line.get_marker(), line.get_markerfacecolor() == "white") for line in axes.lines}) == 4
        assert (axes.get_yscale(), len(axes.collections)) == (FIGURES[metric].scale, 4)
        assert (tmp_path / f"figures/{metric}.png").read_bytes().startswith(b"\x89PNG")
        pdf = (tmp_path / f"figures/{metric}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf
        assert b"CreationDate" not in pdf


def test_words_on_an_axis_keep_the_order_of_the_sweep(tmp_path, monkeypatch):
    drawn, teachers = [], ["flawless", "useless", "biased"]
    monkeypatch.setattr(Canvas, "savefig", lambda self, *_, **__: drawn.append(self))
    losses = {label(params=f"dataset.teacher={name}"): [[loss]] for loss, name in enumerate(teachers)}
    configs = [{"dataset": {"teacher": name}} for name in teachers]
    add_run(tmp_path, losses, grid="grid", figures={"ladder": Figure("grid", "dataset.teacher")}, configs=configs)
    write_report(tmp_path)
    (axes,) = drawn[0].axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == teachers
    assert list(axes.lines[0].get_ydata()) == [0, 1, 2]


@pytest.mark.slow
def test_figures_have_the_same_bytes_in_another_process_and_year(tmp_path):
    add_run(tmp_path, {label(expert_horizon=size): [[0.1, 1 / size]] for size in (5, 20)}, grid="grid", figures=FIGURES)
    contents = []
    for number in ("1", "999999999"):
        assert run_rled("report", tmp_path, env={"PYTHONHASHSEED": number, "SOURCE_DATE_EPOCH": number}).returncode == 0
        contents.append({path.name: path.read_bytes() for path in (tmp_path / "figures").iterdir()})
    assert contents[0] == contents[1]
