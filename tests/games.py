"""Small apprenticeship games, and their answers by brute force."""

import itertools

import numpy as np
from scipy import optimize

from rled.mdp.feature_model import FeatureModel
from rled.plugin import RewardFeatures
from tests.support import random_mdp


def random_features(mdp, seed, n_features=3):
    values = np.random.default_rng([seed, 1]).uniform(-1, 1, (mdp.dynamics.n_states, n_features))
    return RewardFeatures(tuple(f"f{i}" for i in range(n_features)), mdp.dynamics.states, values)


def random_model(seed, n_states=4, n_actions=3, n_features=3, gamma=0.8):
    mdp = random_mdp(seed, n_states, n_actions, gamma)
    return FeatureModel.of(mdp.dynamics, random_features(mdp, seed, n_features), gamma)


def random_policy(model, seed):
    return np.random.default_rng([seed, 2]).dirichlet(np.full(model.n_actions, 0.5), model.n_states)


def summed_expectations(model, policy, n_steps=400):
    """μ(π) by adding up step after step, with no linear solver."""
    steps = model.transitions.toarray().reshape(model.n_states, model.n_actions, -1)
    chain, here, visits = np.einsum("sa,sat->st", policy, steps), model.start, 0
    for step in range(n_steps):
        visits, here = visits + model.gamma**step * here, here @ chain
    return visits @ model.features.toarray()


def all_expectations(model):
    """μ of every deterministic policy, a row each."""
    choices = itertools.product(range(model.n_actions), repeat=model.n_states)
    return np.array([model.expectations(np.array(actions)) for actions in choices])


def game_value(model, expert):
    """v* = min over w of max over π of w·(μ(π) − μ_E): the other player's side of the matrix game."""
    gains, n_features = all_expectations(model) - expert, len(expert)
    return optimize.linprog(
        np.append(np.zeros(n_features), 1),
        A_ub=np.column_stack([gains, -np.ones(len(gains))]),
        b_ub=np.zeros(len(gains)),
        A_eq=[np.append(np.ones(n_features), 0)],
        b_eq=[1],
        bounds=[(0, None)] * n_features + [(None, None)],
    ).fun
