import numpy as np
import pytest
from scipy import sparse, special

from rled.algos.planners.counts.behaviour import behaviour_ratios
from rled.algos.planners.counts.discounts import Discounts
from rled.algos.planners.counts.dynamics import Model, fit_dynamics
from rled.algos.planners.counts.evidence_trees import N_FOLDS, NO_LEAD, FoldedForest
from rled.algos.planners.counts.guide import given_evidence
from rled.algos.planners.counts.rewards import Rewards, fit_rewards
from rled.algos.planners.counts.value_iteration import ValueIteration
from rled.data.folds import deal
from rled.data.index import StateIndex
from rled.envs.finite.everyday import Drift, Maze, Queues, Tickets
from rled.mdp.planning import solve
from rled.plugin import Column, Problem, Schema, Transitions
from tests.support import tally_of, task_and_problem


def modelled(environment, **dataset):
    task, problem = task_and_problem(environment, **dataset)
    tally = tally_of(problem)
    return task.mdp, tally, fit_dynamics(tally, np.random.default_rng(0))


def dense(model):
    return (model.direct + model.memberships @ model.pools).toarray()


def test_the_shift_is_the_posterior_mean_under_gumbel_noise():
    q, evidence, temperature = np.array([[0.0, 1.0, 0.5]]), np.array([[0.8, 0.05, 0.15]]), 0.7
    noise = temperature * (np.random.default_rng(0).gumbel(size=(400_000, 3)) - np.euler_gamma)
    simulated = np.average(noise, axis=0, weights=evidence[0, (q + noise).argmax(axis=1)])
    assert given_evidence(q, temperature, evidence, q > -1)[0] == pytest.approx(simulated, abs=0.01)


@pytest.mark.parametrize("environment", [Maze(), Tickets()])
def test_the_model_is_a_distribution_and_planning_in_it_agrees_with_policy_iteration(environment):
    _, tally, model = modelled(environment)
    chances, rewards = dense(model), fit_rewards(tally, np.random.default_rng(0))
    assert chances.min() > -1e-12
    assert chances.sum(axis=1) == pytest.approx(1)
    payments = (rewards.of_pairs + chances @ rewards.of_outcomes).reshape(tally.demonstrated.shape)
    exact = solve(sparse.csr_array(chances[:, :-1] * ~tally.terminal), payments, 0.9).q
    _, q = ValueIteration(tally, model, rewards, Discounts.of(tally, 0.9)).solve(np.zeros(tally.n_states))
    assert np.ptp((q - exact)[~tally.terminal]) < 0.02


def test_the_prior_is_believed_only_where_the_columns_explain_the_moves():
    structured, arbitrary = (modelled(environment)[2].diagnostics for environment in (Queues(), Tickets()))
    assert structured["prior_share_columns"] > 0.9 > 0.1 > arbitrary["prior_share_columns"]
    assert structured["prior_weight_in_rows"] > 10 * arbitrary["prior_weight_in_rows"]


def test_columns_that_move_together_are_modelled_better_than_any_product_could():
    mdp, tally, model = modelled(Drift(), random_trajectories=1000)
    numbers = StateIndex.of(tally.states).find(mdp.dynamics.states)
    learned = dense(model).reshape(144, 5, 145)[numbers][..., numbers].reshape(-1, 12, 12)
    true = mdp.dynamics.transitions.toarray().reshape(-1, 12, 12)
    product = true.sum(axis=2, keepdims=True) * true.sum(axis=1, keepdims=True)
    assert special.rel_entr(true, learned).sum() < 0.7 * special.rel_entr(true, product).sum()


def test_rewards_are_recovered_for_pairs_that_the_log_lacks():
    task, problem = task_and_problem(Queues(), random_trajectories=60)
    tally = tally_of(problem)
    rewards, logged = fit_rewards(tally, np.random.default_rng(0)), problem.transitions.rewards
    true = task.mdp.rewards[StateIndex.of(task.mdp.dynamics.states).find(tally.states)]
    assert (tally.logged == 0).mean() > 0.4
    expected = rewards.of_pairs + rewards.of_outcomes[:-1].mean()
    assert expected * logged.std() + logged.mean() == pytest.approx(true.ravel(), abs=0.05)


def test_a_step_that_goes_on_cannot_promise_the_prize_of_an_ending():
    _, tally, _ = modelled(Maze())
    n_pairs, goes_on = tally.demonstrated.size, np.flatnonzero(~tally.terminal)[0]
    loop = sparse.csr_array(np.eye(tally.n_states + 1)[[goes_on] * n_pairs])
    model = Model(loop, sparse.csr_array((n_pairs, 1)), loop[:1], np.ones(n_pairs), {})
    capped = Rewards(np.full(n_pairs, 9.0), np.zeros(tally.n_states + 1), np.ones(n_pairs), [], 1.0).capped(
        tally, model
    )
    assert capped.of_pairs == pytest.approx(np.median(tally.rewards))


def test_habits_tell_a_narrow_log_from_a_random_one():
    def least_habit(**dataset):
        tally = tally_of(task_and_problem(Queues(), **dataset)[1])
        return np.median(behaviour_ratios(tally, np.random.default_rng(0)).min(axis=1))

    assert least_habit(behaviour="epsilon_greedy", epsilon=0.05) < 0.15 < 0.5 < least_habit()


def test_trees_find_a_step_and_ignore_noise():
    rng = np.random.default_rng(0)
    inputs, folds = rng.integers(10, size=(600, 3)).astype(float), deal(600, N_FOLDS, rng)
    step, noise = (inputs[:, 1] > 4).astype(int), rng.integers(2, size=600)
    on_step, on_noise = (FoldedForest.grow(inputs, y[None], folds, 2, 0, rng).predict(inputs) for y in (step, noise))
    assert on_step[:, 1] == pytest.approx(step, abs=0.02)
    assert np.abs(on_noise - 0.5).mean() < 0.05


def test_the_models_size_follows_the_rows_and_not_the_square_of_the_states():
    rng, n_states, n_rows = np.random.default_rng(0), 5000, 20_000
    states, successors = rng.integers(n_states, size=(2, n_rows, 1))
    actions, schema = rng.integers(2, size=n_rows), Schema((Column("id", tuple(map(str, range(n_states)))),), (0, 1))
    log = Transitions(states=states, actions=actions, rewards=actions, next_states=successors, terminated=actions < 0)
    model = fit_dynamics(tally_of(Problem(schema, 0.9, transitions=log)), rng)
    assert model.direct.nnz + model.memberships.nnz + model.pools.nnz < 6 * n_rows


def test_trees_that_part_an_input_first_find_an_effect_whose_sign_it_flips():
    rng = np.random.default_rng(0)
    inputs, folds = rng.integers(2, size=(1000, 2)).astype(float), deal(1000, N_FOLDS, rng)
    truth = np.where(inputs[:, 0] == inputs[:, 1], 0.8, 0.2)
    classes = 1 * (rng.random(1000) < truth)[None]
    greedy, led = (FoldedForest.grow(inputs, classes, folds, 3, 3.0, rng, lead) for lead in (NO_LEAD, 1))
    blend = FoldedForest.blend([greedy, led], inputs, classes, folds)
    assert np.abs(greedy.predict(inputs)[:, 1] - truth).mean() > 0.2
    assert np.abs(blend.predict(inputs)[:, 1] - truth).mean() < 0.05
