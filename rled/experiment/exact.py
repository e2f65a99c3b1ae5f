"""Exact values on a known MDP, and the paper's criterion."""

import numpy as np

from rled.arrays import Floats
from rled.errors import RledError
from rled.mdp.model import FiniteMDP
from rled.mdp.planning import evaluate_policy
from rled.policies.kinds import Policy, components_of


def exact_values(mdp: FiniteMDP, policy: Policy) -> Floats:
    """V^π (S,). A mixed policy's is the mean of its components'."""
    dynamics, values = mdp.dynamics, np.zeros(mdp.dynamics.n_states)
    for chance, component in components_of(policy):
        probabilities = component.probabilities(dynamics.states)
        values += chance * evaluate_policy(dynamics.continuation, mdp.rewards, mdp.gamma, probabilities)
    return values


def exact_value(mdp: FiniteMDP, policy: Policy) -> float:
    """E_ρ[V^π] over the start distribution ρ."""
    return float(mdp.dynamics.start @ exact_values(mdp, policy))


def relative_loss(value: float, optimal_value: float) -> float:
    """T = E_ρ[V* − V^π] / |E_ρ[V*]|. It is 0 for an optimal policy, and can exceed 1."""
    if optimal_value == 0:
        raise RledError("the optimal value is 0, so a loss relative to it is undefined")
    return (optimal_value - value) / abs(optimal_value)
