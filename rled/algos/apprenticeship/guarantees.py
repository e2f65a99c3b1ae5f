"""The bounds of Syed and Schapire (2007), for k features in [−1, 1]. Errors are in units of value.

Two are corrected: Corollary 1 lacks the factor 4/(1−γ) that undoes the scaling of G̃, and Lemma 4 lacks a factor
of 2, since a step in s₀ can cost from 1 down to −1.
"""

import math
from bisect import bisect_left
from typing import Annotated

from msgspec import Meta

FailureChance = Annotated[float, Meta(ge=1e-12, lt=1)]


def regret_bound(n_features: int, rounds: int, gamma: float) -> float:
    """Corollary 1, corrected: 4Δ_T/(1−γ), with Δ_T = √(2·ln k/T) + ln k/T."""
    ratio = math.log(n_features) / rounds
    return 4 * (math.sqrt(2 * ratio) + ratio) / (1 - gamma)


def printed_rounds(n_features: int, error: float, gamma: float) -> int:
    """Equation 2 as printed: T ≥ 9·ln k/(2(ε′(1−γ))²)."""
    return max(1, math.ceil(9 * math.log(n_features) / (2 * (error * (1 - gamma)) ** 2)))


def rounds_needed(n_features: int, error: float, gamma: float) -> int:
    """Equation 2 with the corrected Corollary 1, which takes 16 times the rounds."""
    return printed_rounds(n_features, error / 4, gamma)


def trajectories_needed(n_features: int, error: float, gamma: float, delta: float) -> int:
    """Equation 3: m ≥ 2·ln(2k/δ)/(ε′(1−γ))²."""
    return math.ceil((sampling_error(n_features, 1, gamma, delta) / error) ** 2)


def sampling_error(n_features: int, n_trajectories: int, gamma: float, delta: float) -> float:
    """Lemma 1: the ε′ that m trajectories support."""
    return math.sqrt(2 * math.log(2 * n_features / delta) / n_trajectories) / (1 - gamma)


def horizon_needed(truncation_error: float, gamma: float) -> int:
    """H ≥ ln(1/(ε_H(1−γ)))/(1−γ)."""
    return max(1, math.ceil(-math.log(truncation_error * (1 - gamma)) / (1 - gamma)))


def representation_bound(reward_error: float, gamma: float) -> float:
    """Lemma 2: rewards that differ by at most ε_R give values that differ by at most ε_R/(1−γ)."""
    return reward_error / (1 - gamma)


def induced_bound(eta: float, truncation_error: float, gamma: float) -> float:
    """Lemma 4, corrected: the expert loses at most 2(η/(1−γ) + ε_H) in M_Z, where Z is (η, H)-visited."""
    return 2 * (eta / (1 - gamma) + truncation_error)


def simulation_bound(transition_error: float, gamma: float) -> float:
    """Lemma 5: transitions that differ by at most ε in L₁ give values that differ by at most 2ε/(1−γ)²."""
    return 2 * transition_error / (1 - gamma) ** 2


def count_needed(n_states: int, n_actions: int, error: float) -> int:
    """Equation 26: a pair is known once K(s,a) ≥ |S|²/(4ε²)·ln(|S|³|A|/ε)."""
    return max(1, math.ceil(n_states**2 / (4 * error**2) * math.log(n_states**3 * n_actions / error)))


def model_trajectories_needed(n_states: int, n_actions: int, error: float, delta: float) -> int:
    """Equation 28: m ≥ |S|³|A|/(8ε³)·ln(|S|³|A|/(δε)) + |S||A|·ln(2|S||A|/δ)."""
    size, n_pairs = n_states**3 * n_actions, n_states * n_actions
    return math.ceil(size / (8 * error**3) * math.log(size / (delta * error)) + n_pairs * math.log(2 * n_pairs / delta))


def transition_error(n_states: int, n_actions: int, n_trajectories: int, count: int, delta: float) -> float:
    """Lemma 6: the least ε, to a millionth, that m trajectories and a count threshold support. 2 says nothing."""

    def is_supported(millionths: int) -> bool:
        error = millionths / 1e6
        enough = n_trajectories >= model_trajectories_needed(n_states, n_actions, error, delta)
        return enough and count >= count_needed(n_states, n_actions, error)

    return bisect_left(range(2_000_000), True, lo=1, key=is_supported) / 1e6
