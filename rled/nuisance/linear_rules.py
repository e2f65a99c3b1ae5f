"""The linear rules that a few noisy demonstrations leave plausible: a sample from their Bayesian posterior.

The expert follows softmax(x·W + b) over the allowed actions, and slips to a uniformly random one at an unknown
rate. The prior keeps the length of (W, b) fixed, so that a rule is nearly deterministic, and favours rules that
read few inputs. A slip then costs little, whereas logistic regression bends its boundary to explain it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Demonstrations
from rled.features.maps import Standardised
from rled.policies.votes import VoteScores

N_RULES = 128
_N_STAGES = 60
_MOVES_A_STAGE = 20
_SHARPNESS = 8.0
_MOST_WEIGHTS, _FEWEST_INPUTS = 80, 8
_SLIP_RATES = np.array([0.02, 0.1, 0.2, 0.35, 0.6], dtype=np.float32)
_EACH = np.arange(N_RULES)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The sampled `rules`, their mean `slip_rate`, and each demonstration's likelihood (N,) had it been left out."""

    rules: VoteScores
    slip_rate: float
    held_out: Floats


@dataclass(frozen=True, eq=False)
class _Particles:
    """For each rule, standard normal `draws` (R, F + 1, A), the inputs `used` (R, F + 1) and a slip rate (R,)."""

    draws: Floats
    used: Bools
    slips: Floats

    def weights(self) -> Floats:
        weights = (self.draws - self.draws.mean(axis=2, keepdims=True)) * self.used[:, :, None]
        return weights * _SHARPNESS / (np.linalg.norm(weights, axis=(1, 2), keepdims=True) + 1e-9)

    def log_prior(self) -> Floats:
        """A rule reads k inputs with a chance in proportion to 1/k, and any k of them alike."""
        count, n_inputs = self.used.sum(axis=1), self.used.shape[1]
        return np.where(count > 0, gammaln(count.clip(min=1)) + gammaln(n_inputs - count + 1), -np.inf)

    def take(self, rules: Ints) -> "_Particles":
        return _Particles(self.draws[rules], self.used[rules], self.slips[rules])

    def updated(self, where: Bools, other: "_Particles") -> "_Particles":
        return _Particles(
            np.where(where[:, None, None], other.draws, self.draws),
            np.where(where[:, None], other.used, self.used),
            np.where(where, other.slips, self.slips),
        )

    def moved(self, one_input: bool, rng: np.random.Generator) -> "_Particles":
        """A proposal that is reversible under the normal prior: turn all the draws, or turn and toggle one input's."""
        turns, used = 10 ** rng.uniform(-1.5, 0, size=(N_RULES, 1)), self.used
        if one_input:
            picked = np.arange(used.shape[1]) == rng.integers(used.shape[1], size=(N_RULES, 1))
            turns, used = picked * np.sqrt(turns), used ^ (picked & (rng.random((N_RULES, 1)) < 0.6))
        turns = np.where(self.used | used, turns, 1.0)[:, :, None]
        draws = np.sqrt(1 - turns**2) * self.draws + turns * rng.normal(size=self.draws.shape)
        slips = np.where(rng.random(N_RULES) < 0.2, rng.choice(_SLIP_RATES, N_RULES), self.slips)
        return _Particles(draws, used, slips)


def sample_rules(features: Standardised, demonstrations: Demonstrations, rng: np.random.Generator) -> Posterior:
    """Sequential Monte Carlo: the likelihood's power rises to 1 over half of the stages, with Metropolis moves."""
    inputs = np.vstack([features(demonstrations.states).T, np.ones(len(demonstrations))], dtype=np.float32)
    n_actions, n_weights = features.schema.n_actions, len(inputs)
    read = _telling_inputs(inputs, demonstrations.actions, n_actions)
    inputs, n_inputs = inputs[read], len(read)
    allowed = (
        np.ones((len(demonstrations), n_actions), dtype=bool)
        if demonstrations.allowed is None
        else demonstrations.allowed
    )
    closed = np.where(allowed, 0, -1e9).T.astype(np.float32)[:, None]
    chance = 1 / allowed.sum(axis=1, dtype=np.float32)

    def likelihoods(particles: _Particles) -> Floats:
        logits = particles.weights().astype(np.float32).transpose(2, 0, 1) @ inputs + closed
        odds = np.exp(np.maximum(logits - logits.max(axis=0), -50))
        followed = odds[demonstrations.actions, :, np.arange(len(demonstrations))].T / odds.sum(axis=0)
        return followed + particles.slips[:, None] * (chance - followed)

    used = np.eye(n_inputs, dtype=bool)[rng.integers(n_inputs, size=N_RULES)]
    particles = _Particles(rng.normal(size=(N_RULES, n_inputs, n_actions)), used, rng.choice(_SLIP_RATES, N_RULES))
    fits = np.log(likelihoods(particles)).sum(axis=1, dtype=float)
    powers = np.minimum(np.linspace(0, 2, _N_STAGES + 1), 1) ** 3
    for stage in range(_N_STAGES):
        power = powers[stage + 1]
        kept = _resample((power - powers[stage]) * fits, rng)
        particles, fits = particles.take(kept), fits[kept]
        for move in range(_MOVES_A_STAGE):
            proposed = particles.moved(move % 2 == 1, rng)
            new_fits = np.log(likelihoods(proposed)).sum(axis=1, dtype=float)
            gains = power * (new_fits - fits) + proposed.log_prior() - particles.log_prior()
            accepted = -rng.exponential(size=N_RULES) < gains
            particles, fits = particles.updated(accepted, proposed), np.where(accepted, new_fits, fits)

    weights = np.zeros((N_RULES, n_weights, n_actions))
    weights[:, read] = particles.weights()
    # Leaving a row out reweights each rule by one over its likelihood, which the slip rate keeps bounded.
    held_out = 1 / (1 / likelihoods(particles)).mean(axis=0, dtype=float)
    return Posterior(VoteScores(features, weights[:, :-1], weights[:, -1]), float(particles.slips.mean()), held_out)


def _telling_inputs(inputs: Floats, actions: Ints, n_actions: int) -> Ints:
    """The last of the `inputs` (F, N), and as many others as are affordable whose means differ most by action."""
    count = max(_MOST_WEIGHTS // n_actions, _FEWEST_INPUTS)
    if len(inputs) <= count or not len(actions):
        return np.arange(len(inputs))
    one_hot, centred = np.eye(n_actions)[actions], inputs[:-1] - inputs[:-1].mean(axis=1, keepdims=True)
    shares = ((centred @ one_hot) ** 2 / one_hot.sum(axis=0).clip(1)).sum(axis=1) / ((centred**2).sum(axis=1) + 1e-9)
    return np.append(np.sort(np.argsort(-shares, kind="stable")[: count - 1]), len(inputs) - 1)


def _resample(log_weights: Floats, rng: np.random.Generator) -> Ints:
    """Systematic resampling, which keeps every rule once when the weights are equal."""
    totals = np.cumsum(np.exp(log_weights - log_weights.max()))
    return np.searchsorted(totals, (_EACH + rng.random()) * totals[-1] / N_RULES).clip(max=N_RULES - 1)
