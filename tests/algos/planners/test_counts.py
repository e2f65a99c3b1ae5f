import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rled
from rled.algos.base import TABLES
from rled.algos.planners.counts.behaviour import behaviour_ratios
from rled.algos.planners.counts.count_planner import CountPlanner, plan_on_counts
from rled.envs.finite.everyday import Inventory, Maze
from rled.envs.finite.garnet import Garnet
from rled.experiment.tasks import Dataset, make_task
from rled.plugin import Demonstrations, Problem, RledError, Schema, Transitions
from tests.support import awkward_problem, tally_of, task_and_problem

LINE = Schema.numeric(["x"], ["left", "right"])


def fit(problem):
    return CountPlanner().fit(problem.limited_to(TABLES), np.random.default_rng(0))


def log_of(states, actions, rewards, next_states, terminated=False, **more):
    return Transitions(
        states=np.c_[states],
        actions=actions,
        rewards=np.broadcast_to(rewards, len(actions)),
        next_states=np.c_[next_states],
        terminated=np.broadcast_to(terminated, len(actions)),
        **more,
    )


def corridor(length, repeats, step_reward=0.0, prize=1.0):
    """Each pair `repeats` times. Leaving by the right end pays the prize and ends the episode."""
    states, actions = np.divmod(np.arange(2 * length).repeat(repeats), 2)
    reached = (states + 2 * actions - 1).clip(0)
    return log_of(states, actions, np.where(reached == length, prize, step_reward), reached, reached == length)


def test_a_log_alone_that_covers_100_states_is_enough():
    task, problem = task_and_problem(Garnet(dimensions=2, side=10), random_trajectories=6000)
    assert len(problem.states) == 100
    assert task.loss(fit(replace(problem, demonstrations=None)).policy) < 0.02


def test_a_prize_100_steps_away_is_found():
    policy = fit(Problem(LINE, 0.99, transitions=corridor(100, 10))).policy
    assert policy.act(np.c_[0:100.0]).all()


@pytest.mark.parametrize("gamma", [0.9, 1.0])
@pytest.mark.parametrize(("reward", "action"), [(-1.0, 1), (1.0, 0)])
def test_the_sign_of_a_constant_reward_says_whether_to_end_the_episode(gamma, reward, action):
    policy = fit(Problem(LINE, gamma, transitions=corridor(5, 10, reward, reward))).policy
    assert policy.act(np.array([[4.0]])) == action


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, -1e9)])
def test_the_rewards_units_do_not_matter(scale, shift):
    task, problem = task_and_problem(Inventory(), random_trajectories=100)
    rewards = problem.transitions.rewards * scale + shift
    scaled = replace(problem, transitions=replace(problem.transitions, rewards=rewards))
    assert task.loss(fit(scaled).policy) == pytest.approx(task.loss(fit(problem).policy), abs=0.01)


def test_it_acts_well_in_states_that_neither_table_holds():
    cells = np.array([(x, y) for x in range(8) for y in range(8)], dtype=float)
    hidden = (cells.sum(axis=1) % 5 == 2) & (cells[:, 0] < 7)
    states, actions = cells.repeat(6, axis=0), np.tile([0, 1], 3 * len(cells))
    reached = (states + np.c_[2 * actions - 1, 0 * actions]).clip(0, 7)
    log = log_of(states, actions, 1.0 * (states[:, 0] == 7), reached)
    kept = ~np.isin(states @ [8, 1], np.flatnonzero(hidden)) & ~np.isin(reached @ [8, 1], np.flatnonzero(hidden))
    result = fit(Problem(Schema.numeric(["x", "y"], LINE.actions), 0.9, transitions=log.take(kept)))
    assert result.diagnostics["states_inferred"] >= hidden.sum()
    assert result.policy.act(np.vstack([cells[hidden], [[3.5, 20]]])).all()


def test_ample_evidence_overrules_the_expert_and_scant_evidence_does_not():
    rng = np.random.default_rng(0)
    shown = Demonstrations(states=np.zeros((3, 1)), actions=np.zeros(3, dtype=int))
    for n_rows, chosen in ((4, 0), (2000, 1)):
        actions = np.arange(n_rows) % 2
        rewards = 0.3 * actions + rng.permuted(np.tile([[-1, -1], [1, 1]], (n_rows // 4, 1)), axis=0).ravel()
        result = fit(Problem(LINE, 0.9, shown, log_of(0 * actions, actions, rewards, 0 * actions)))
        assert result.policy.act(np.zeros((1, 1))) == chosen
        assert result.diagnostics["states_where_expert_is_overruled"] == chosen


def test_a_noisy_expert_is_recognised_and_beaten():
    task, problem = task_and_problem(Maze(), expert_trajectories=30, expert_noise=0.5, random_trajectories=600)
    noisy, clean = fit(problem), fit(task_and_problem(Maze(), expert_trajectories=30)[1])
    assert noisy.diagnostics["expert_slip_rate"] == pytest.approx(0.5, abs=0.12)
    assert clean.diagnostics["expert_slip_rate"] < 0.02
    assert task.loss(noisy.policy) < 0.05


@pytest.mark.parametrize("with_demonstrations", [True, False])
def test_a_narrow_log_does_not_tempt_it_into_what_the_model_imagines(with_demonstrations):
    """The log never fills the store, so the model thinks that stock which overflows it has been sold."""
    narrow = {"random_trajectories": 50, "random_horizon": 20, "behaviour": "epsilon_greedy", "epsilon": 0.1}
    task, problem = task_and_problem(Inventory(), seed=1002, expert_horizon=5, **narrow)
    problem = problem.limited_to(TABLES) if with_demonstrations else replace(problem, demonstrations=None, states=None)
    assert task.loss(fit(problem).policy) < 0.1


@pytest.mark.parametrize("index", range(4))
def test_a_narrow_log_alone_does_not_tempt_it_however_large_the_promise(index):
    task = make_task(Inventory(), 1000, index)
    problem = task.problem(Dataset(5, 10, 0.0, 50, 20, "epsilon_greedy", 0.1), 0)
    assert task.loss(fit(replace(problem, demonstrations=None)).policy) < 0.05


def test_the_gaps_of_a_random_log_are_no_habit_and_those_of_a_stubborn_one_are():
    rng = np.random.default_rng(0)
    states, favourites = np.arange(200).repeat(4), rng.integers(2, size=200)
    for actions, least in ((rng.integers(2, size=800), 1), (favourites[states], 0)):
        habits = behaviour_ratios(tally_of(Problem(LINE, 0.9, transitions=log_of(states, actions, 0.0, states))), rng)
        assert np.quantile(habits.min(axis=1), 0.1) == pytest.approx(least, abs=0.2)


def test_it_plans_only_with_the_actions_that_a_state_offers():
    """State 1 would pay 10 for action 1, as states 3 to 5 do, but never offers it. State 2 pays 1."""
    rows = [(0, 0, 0, 1), (0, 1, 0, 2), (1, 0, 0, 0), (2, 0, 1, 0), (2, 1, 1, 0), *((s, 1, 10, 0) for s in (3, 4, 5))]
    states, actions, rewards, reached = np.array(rows * 20).T
    log = log_of(states, actions, rewards, reached, allowed=np.c_[states >= 0, states != 1])
    assert fit(Problem(LINE, 0.9, transitions=log)).policy.act(np.c_[0:2.0]).tolist() == [1, 0]


def test_demonstrations_alone_are_followed_where_the_states_are_only_names():
    rng = np.random.default_rng(0)
    demos = pd.DataFrame({"id": [f"n{i}" for i in range(60)], "action": rng.choice(list("abc"), 60)})
    policy = rled.fit(demos=pd.concat([demos] * 3), state="id", quiet=True)
    assert policy.predict(demos[["id"]]).tolist() == list(demos["action"])


def test_text_states_with_endings_through_the_table_door():
    rows = [("new", "call", "warm", 0), ("new", "offer", "lost", 0), ("warm", "offer", "won", 1)]
    log = pd.DataFrame([*rows, ("warm", "call", "lost", 0)] * 3, columns=["state", "action", "next_state", "reward"])
    policy = rled.fit(log=log.assign(terminated=log["next_state"] != "warm"), quiet=True)
    assert [policy.act([state]) for state in ("new", "warm")] == ["call", "offer"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(0, 8), st.integers(0, 20), st.integers(1, 6), st.integers(1, 3))
def test_any_tiny_tables_give_finite_scores_and_flat_diagnostics(seed, n_shown, n_logged, n_states, n_actions):
    problem = awkward_problem(seed, n_shown, n_logged, n_states, n_actions)
    if n_shown + n_logged == 0:
        with pytest.raises(RledError, match="needs demonstrations"):
            fit(problem)
        return
    with np.errstate(divide="raise", invalid="raise"):
        result = fit(problem)
    assert np.isfinite(result.policy.scores(np.c_[-1:8.0])).all()
    assert {type(value) for value in json.loads(json.dumps(result.diagnostics, allow_nan=False)).values()} <= {
        int,
        float,
        str,
    }


@given(st.integers(0, 10_000), st.sampled_from([0.99, 0.999]), st.booleans())
@settings(max_examples=12)
def test_no_correction_lifts_a_value_above_what_the_model_can_earn(seed, gamma, with_expert):
    """Only the ending pays, so a correction that acted as a reward would make stalling look best."""
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(8, size=600), rng.choice(4, 600, p=rng.dirichlet(np.full(4, 2)))
    moves, ends = rng.integers(8, size=(8, 4, 2)), actions == 3
    log = log_of(
        states, actions, ends * (rng.random(600) < states / 8), moves[states, actions, rng.integers(2, size=600)], ends
    )
    shown = Demonstrations(states=np.arange(8)[:, None], actions=rng.integers(4, size=8)) if with_expert else None
    tally = tally_of(Problem(Schema.numeric(["s"], range(4)), gamma, shown, log))
    plan = plan_on_counts(tally, gamma, rng)
    assert (plan.values <= plan.optimal_values + 0.15).all()
    assert plan.values.max() <= tally.rewards.max() + 1e-9
