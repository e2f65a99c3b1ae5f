"""The pipeline behaves like any Hydra application."""

import json

import pandas as pd
import pytest
import yaml

import rled
from rled import run
from rled.experiment.plan import make_plans
from rled.workflow.choices import Learner
from tests.support import run_rled

TINY = ["env.side=2", "algo=lspi", "n_envs=1", "n_datasets=2", "n_jobs=1"]


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """Writes files into a user's config folder."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text(text)

    return write


@pytest.fixture
def printed(capsys):
    def call(*arguments, status=0):
        assert run.main(arguments) == status
        return "".join(capsys.readouterr())

    return call


def labels(*arguments, config_dirs=()):
    return [request.label for request in make_plans(arguments, True, config_dirs)[0].requests]


def test_a_glob_takes_the_matching_files():
    assert [label.algo for label in labels("algo=glob(residual*,exclude=*tuned)")] == ["residual1", "residual2"]


def test_an_experiment_is_labelled_by_what_it_changes(mine):
    mine("experiment/few.yaml", "# @package _global_\ndefaults: [{override /algo: classif}]\nalgo: {n_trees: 3}\n")
    (label,) = labels("+experiment=few", config_dirs=["mine"])
    assert (label.algo, label.params) == ("classif", "algo.n_trees=3")
    assert labels("+experiment=noisy_expert")[0].expert_noise == 0.2


def test_keys_are_added_and_deleted(mine, printed):
    config = yaml.safe_load(printed("--cfg", "job", "--resolve", "+depth=4", "algo.max_depth=${depth}", "~seed"))
    assert (config["depth"], config["algo"]["max_depth"], config["seed"]) == (4, 4, 0)
    mine("algo/short.yaml", "defaults: [classif, _self_]\nn_trees: 3\n")
    assert labels("algo=short", "~algo.n_trees", config_dirs=["mine"])[0].params == "algo.n_trees=30"


def test_a_primary_config_counts_only_when_it_is_named(mine, printed):
    mine("config.yaml", "defaults: [rled, {override env: highway}, _self_]\nseed: 7\nout: ${hydra:runtime.cwd}/x\n")
    assert yaml.safe_load(printed("-cd", "mine", "--cfg"))["seed"] == 0
    config = yaml.safe_load(printed("-cd", "mine", "--config-name", "config", "--cfg"))
    assert (config["seed"], config["n_datasets"], config["out"][-2:]) == (7, 100, "/x")


def test_a_users_file_comes_before_ours_of_the_same_name(mine, printed):
    mine("algo/clone.yaml", "_target_: rled.algos.baselines.lspi.LSPI\n")
    assert yaml.safe_load(printed("-cd", "mine", "algo=clone", "--cfg"))["algo"]["_target_"].endswith("LSPI")
    mine("algo/apid.yaml", "defaults: [apid]\n")
    assert "rename yours" in printed("-cd", "mine", "algo=apid", status=2)


@pytest.mark.parametrize(
    ("figure", "words"),
    [("{grid: nosie, x: expert_noise}", "did you mean 'noise'"), ("{grid: noise, x: algo.n_tree}", "'algo.n_trees'")],
)
def test_a_figure_names_a_grid_and_a_setting_that_exist(mine, printed, figure, words):
    mine("sweep/s.yaml", f"grids: {{noise: ['dataset.expert_noise=0,0.5']}}\nfigures: {{f: {figure}}}\n")
    assert words in printed("-cd", "mine", "sweep=s", status=2)


@pytest.mark.parametrize("name", ["algo/short.yaml", "short.yaml", "classif.yaml"])
def test_a_file_for_the_table_door_may_have_defaults(mine, name):
    mine(name.replace(name.rpartition("/")[2], "base.yaml"), "margin: 2.0\n")
    mine(name, "defaults: [classif, base, _self_]\nn_trees: 3\n")
    settings = Learner.of(f"mine/{name}", {"step_size": 0.5}).settings
    assert (settings["n_trees"], settings["margin"], settings["step_size"], settings["step_decay"]) == (3, 2, 0.5, 1)


def test_hydra_answers_questions_about_the_config(printed):
    assert "algo/lspi" in run_rled("run", "algo=lspi", "--info", "defaults").stdout
    assert yaml.safe_load(printed("algo=lspi", "--cfg", "job", "-p", "algo"))["max_iterations"]
    assert "sweeper" in yaml.safe_load(printed("--cfg", "hydra"))["hydra"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rled run env=hig", "env=highway"),
        ("python -m rled.run algo=apid algo.max_", "algo.max_iterations="),
        ("rled fit --l", ""),
    ],
)
def test_tab_completion(line, words, printed, monkeypatch):
    monkeypatch.setenv("COMP_LINE", line)
    assert printed("-sc", "query=bash").strip() == words


def test_hydras_run_folder_gets_the_results(tmp_path):
    done = run_rled("run", *TINY, "hydra.run.dir=résumé", "hydra.job.chdir=true", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert {"summary.csv", ".hydra"} <= {path.name for path in (tmp_path / "résumé").iterdir()}
    assert [path.name for path in tmp_path.iterdir()] == ["résumé"]


def test_hydras_own_jobs_take_a_setting_that_the_file_omits(mine, tmp_path):
    mine("algo/bare.yaml", "_target_: rled.algos.residual.boosting.Classif")
    grid = ["-m", *TINY, "algo=bare,lspi", "algo.n_trees=2,3", "hydra.sweep.dir=s"]
    assert run.main(["--config-dir", "mine", *grid]) == 0
    assert sorted(pd.read_csv(tmp_path / "s/summary.csv").algo) == ["bare", "bare", "lspi"]


@pytest.mark.slow
def test_a_sweeper_minimises_the_mean_loss(tmp_path):
    sweeper = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "hydra.sweeper.n_jobs=1", "hydra.sweep.dir=s"]
    done = run_rled("run", "-m", *TINY, *sweeper, "algo.ridge=interval(0.001,1)", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    summary, found = pd.read_csv(tmp_path / "s/summary.csv"), (tmp_path / "s/optimization_results.yaml").read_text()
    assert len(summary) == 2
    assert yaml.safe_load(found)["best_value"] == pytest.approx(summary["loss"].min())


@pytest.mark.slow
def test_a_launcher_and_python_give_the_same_results_in_one_store(tmp_path, capsys):
    grid = [*TINY, "algo.ridge=0.1,0.2", f"out={tmp_path / 'out'}"]
    done = run_rled("run", "-m", *grid, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    scores, summary = rled.run_experiment(grid)
    assert "4 of 4 fits are already" in capsys.readouterr().err
    pd.testing.assert_frame_equal(summary, pd.read_csv(tmp_path / "out/summary.csv"), check_dtype=False)
    assert len(scores) == 4
    assert (tmp_path / "out/figures/algo.ridge.png").exists()


def test_fits_are_kept_even_if_their_scores_are_stored(tmp_path):
    rled.run_experiment([*TINY, f"out={tmp_path}"])
    scores, _ = rled.run_experiment([*TINY, "keep_fits=true", f"out={tmp_path}"])
    kept = sorted(tmp_path.glob("fits/*/*.json"))
    assert [json.loads(path.read_text())["loss"] for path in kept] == scores["loss"].tolist()
    policy = rled.load(kept[0].with_suffix(".rled"))
    assert policy.diagnostics == json.loads(kept[0].read_text())["diagnostics"]
    assert policy.predict([[0, 0, 0]])[0] in policy.actions
