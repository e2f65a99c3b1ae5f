"""From a command line to settings: overrides, sweeps, labels, keys and mistakes."""

import pytest
import yaml

from rled import run
from rled.experiment.plan import make_plans


def requests(*arguments):
    (plan,) = make_plans(arguments, multirun=True)
    return plan.requests


@pytest.mark.parametrize(("env", "size"), [("garnet", (100, 10)), ("highway", (1, 100))])
def test_the_defaults_are_the_papers(env, size):
    (request,) = requests(f"env={env}")
    assert (request.n_envs, request.n_datasets) == size
    paper = {"n_trees": 30, "expert_weight": 1, "step_size": 1, "step_decay": 1, "margin": 1, "kernel_ridge": 1e-5}
    assert paper.items() <= request.config["algo"].items()
    assert request.config["env"]["gamma"] == 0.99


def test_algorithm_is_another_word_for_algo():
    assert requests("algorithm=apid", "algorithm.ridge=0.1") == requests("algo=apid", "algo.ridge=0.1")


def test_a_multirun_takes_every_combination_of_any_keys():
    found = requests("algo=classif,residual1", "algo.n_trees=range(29,31)", "env.side=3,5", "seed=4")
    assert [(request.label.algo, request.label.params, request.label.seed) for request in found] == [
        (algo, params, 4)
        for algo in ("classif", "residual1")
        for params in ("env.side=3 algo.n_trees=29", "algo.n_trees=29", "env.side=3", "")
    ]
    assert len({request.key for request in found}) == 8


def test_a_default_spelled_out_and_the_size_of_a_run_leave_the_key_alone():
    (plain,), (spelled,) = requests(), requests("algo.expert_weight=1", "n_envs=2", "n_jobs=1", "out=elsewhere")
    assert (spelled.key, spelled.label) == (plain.key, plain.label)


def test_each_setting_is_part_of_the_key():
    changes = ["seed=1", "env.sigma=2", "algo.margin=2", "dataset.random_horizon=4", "dataset.behaviour=epsilon_greedy"]
    assert len({requests(*change)[0].key for change in [[], *zip(changes)]}) == 6


def test_the_papers_sweep_has_its_three_grids_and_six_figures():
    (plan,) = make_plans(["sweep=paper"])
    points = {}
    for request in plan.requests:
        label = request.label
        assert (label.expert_trajectories, label.random_horizon, label.params) == (5, 5, "")
        points.setdefault((*request.grids, label.algo), []).append((label.expert_horizon, label.random_trajectories))
    grids = {
        "garnet_expert": [(horizon, 300) for horizon in (5, 10, 20, 35, 50)],
        "garnet_random": [(50, count) for count in (50, 100, 300, 500, 1000)],
        "highway_expert": [(horizon, 50) for horizon in (5, 10, 20, 35, 50)],
    }
    algos = ["residual1", "residual2", "apid", "classif", "lspi"]
    assert points == {(grid, algo): grids[grid] for grid in grids for algo in algos}
    assert sorted(plan.figures) == ["fig1a", "fig1b", "fig2a", "fig2b", "fig3a", "fig3b"]


def test_the_command_line_narrows_a_sweep():
    assert [request.label.algo for request in requests("sweep=garnet_expert", "algo=lspi")] == ["lspi"] * 5


@pytest.mark.parametrize("out", ["résumé (1)/a=b", "a,b", "2024", "~x", "true", "it's", "a\\b"])
def test_any_path_serves_as_out(out):
    assert make_plans([f"out={out}"])[0].out == out


def test_the_config_is_printed_with_every_default(capsys):
    assert run.main(["--cfg", "job", "env=highway", "algo=lspi"]) == 0
    config = yaml.safe_load(capsys.readouterr().out)
    assert (config["n_datasets"], config["algo"]["ridge"], config["dataset"]["random_horizon"]) == (100, 1e-6, 5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("algo.n_tree=3", "'algo.n_tree'; did you mean 'algo.n_trees'"),
        ("+algo.n_tree=3", "did you mean 'algo.n_trees'"),
        ("dataset.expert_horizn=3", "did you mean 'dataset.expert_horizon'"),
        ("expert_horizon=3", "did you mean 'dataset.expert_horizon'"),
        ("n_env=3", "did you mean 'n_envs'"),
        ("alg=lspi", "did you mean 'algo'"),
        ("algo=residul2", "did you mean 'residual2'"),
        ("env=higway", "did you mean 'highway'"),
        ("sweep=garnet_exprt", "did you mean 'garnet_expert'"),
        ("algo.tree=sklern", "did you mean 'sklearn'"),
        ("algo.n_trees=abc", "algo.n_trees=abc: expected int"),
        ("algo.n_trees=2.5", "algo.n_trees=2.5: expected int"),
        ("algo.n_trees=0", "algo.n_trees=0: expected int >= 1"),
        ("algo.n_trees.x=1", "algo.n_trees"),
        ("algo.step_size=nan", "algo.step_size=nan: expected a finite"),
        ("algo.margin=[[0,1],[1,0]]", "algo.margin must be"),
        ("algo.margin=[[0,inf],[1,0]] env.actions=2", "algo.margin"),
        ("env.gamma=1", "env.gamma=1: expected"),
        ("env.branching=200", "env.branching"),
        ("dataset.expert_noise=1.5", "dataset.expert_noise=1.5: expected"),
        ("dataset.behaviour=own", "dataset.behaviour=own"),
        ("n_envs=0", "n_envs=0"),
        ("n_envs=100000000", "limited to"),
        ("n_jobs=0", "n_jobs=0"),
        ("seed=-1", "seed=-1"),
        ("seed=${nothing}", "seed"),
        ("seed=???", "seed"),
        ("seed", "expected key=value"),
        ("~sed", "did you mean 'seed'"),
        ("~seed=3", "seed is 0"),
        ("+n_env=3", "did you mean 'n_envs'"),
        ("+experiment=noisy", "did you mean 'noisy_expert'"),
        ("hydra.run.dri=x", "did you mean"),
        ("-cn mine", "no config 'mine'"),
        ("algo=null", "algo"),
        ("algo=", "algo"),
        ("algo=lspi,apid", "add -m"),
        ("backend.address=x", "backend=dask"),
        ("algo._target_=os.getcwd", "must be a dataclass that derives from Algorithm"),
        ("env=cartpole algo=mwal_known", "algo=mwal_known needs the true dynamics"),
        ("-m algo=apid,lspi algo.n_trees=5", "algo=apid"),
        ("-m algo.n_trees=5,0", "algo.n_trees=0"),
        ("-m algo.n_trees=range(5,1)", "algo.n_trees"),
        ("-m seed=range(0,1000000000)", "limited to"),
        ("-m algo=glob(nothing*)", "lists no value"),
        ("-m algo.step_size=interval(1,2)", "needs a sweeper"),
        ("-cd nowhere", "--config-dir nowhere: no such folder"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(arguments, words, tmp_path, capsys):
    assert run.main([*arguments.split(), f"out={tmp_path / 'out'}"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert words in line
    assert not (tmp_path / "out").exists()


def test_a_setting_is_swept_for_the_learner_that_has_it():
    found = requests("algo=classif,lspi", "algo.n_trees=5,6")
    assert [(each.label.algo, each.label.params) for each in found] == [
        ("classif", "algo.n_trees=5"),
        ("classif", "algo.n_trees=6"),
        ("lspi", ""),
    ]


def test_the_ladder_of_teachers_is_a_sweep():
    found = requests("sweep=teachers", "algo=lspi")
    assert len({each.config["dataset"]["teacher"] for each in found}) == 5
