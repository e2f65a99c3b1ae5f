"""Exact values on a known MDP, and the paper's criterion."""

from rled.errors import RledError
from rled.mdp.model import FiniteMDP
from rled.mdp.planning import evaluate_policy
from rled.policies.kinds import Policy, components_of


def exact_value(mdp: FiniteMDP, policy: Policy) -> float:
    """E_ρ[V^π] over the start distribution ρ. A mixed policy's is the mean of its components'."""
    dynamics, value = mdp.dynamics, 0.0
    for chance, component in components_of(policy):
        probabilities = component.probabilities(dynamics.states)
        values = evaluate_policy(dynamics.continuation, mdp.rewards, mdp.gamma, probabilities)
        value += chance * float(dynamics.start @ values)
    return value


def relative_loss(value: float, optimal_value: float) -> float:
    """T = E_ρ[V* − V^π] / |E_ρ[V*]|. It is 0 for an optimal policy, and can exceed 1."""
    if optimal_value == 0:
        raise RledError("the optimal value is 0, so a loss relative to it is undefined")
    return (optimal_value - value) / abs(optimal_value)
