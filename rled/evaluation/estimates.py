"""A policy's value from a log alone. docs/estimates.md gives the method and its calibration."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.algos.base import Progress, no_progress
from rled.arrays import Floats, Ints
from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.evaluation.chains import Chain
from rled.evaluation.doubly_robust import doubly_robust_terms
from rled.evaluation.regions import Choices, chains_of, drift_doubt
from rled.evaluation.rehearsal import Rehearsal, rehearser
from rled.evaluation.results import TAILS, Evaluation, Interval
from rled.policies.kinds import Act
from rled.streams import stream

N_DRAWS = 200
FEW_EPISODES = 10
_STRETCH = 0.15  # a value is not linear in the model, and plain percentiles covered a little too rarely
_NOTABLE_UNSUPPORTED = 0.05
_NOTABLE_DRIFT = 0.2
_NOTABLE_OVERLAP = 0.2
_CLEAR_CORRECTION = 3.0  # standard errors


@dataclass(frozen=True, eq=False)
class Worth:
    """A best guess, and the least and most (B,) that a policy is worth in each of the bootstrap's worlds."""

    estimate: float
    least: Floats
    most: Floats
    unsupported: float = 0.0
    drift: float = 0.0
    fails_rehearsal: bool = False

    def interval(self, tail: float = TAILS[0]) -> Interval:
        low, high = np.quantile(self.least, tail, method="weibull"), np.quantile(self.most, 1 - tail, method="weibull")
        return Interval(self.estimate, min(float(low), self.estimate), max(float(high), self.estimate))

    def minus(self, other: "Worth") -> "Worth":
        estimate = float(_difference(np.array(self.estimate), np.array(other.estimate)))
        return Worth(estimate, _difference(self.least, other.most), _difference(self.most, other.least))


def _difference(first: Floats, second: Floats) -> Floats:
    """Rounding must not decide which of two equal policies is better."""
    return np.where(np.isclose(first, second, rtol=1e-9, atol=0), 0.0, first - second)


@dataclass(frozen=True, eq=False)
class Judge:
    """Estimates on one log, from the first states of its episodes. All policies meet the same draws."""

    log: Transitions
    schema: Schema
    gamma: float
    seed: int
    progress: Progress = no_progress
    n_draws: int = N_DRAWS

    def choices(self, act: Act) -> Choices:
        log = self.log
        return Choices(act(log.states, log.allowed), act(log.next_states, log.next_allowed), self._rehearse(act))

    def worth(self, choices: Choices) -> Worth:
        return self._worth(self._chains(choices), choices.rehearsal)

    @cached_property
    def behaviour(self) -> Worth:
        """Pooling continuous states has a bias that the episodes' own returns have not, if they are long enough."""
        modelled = self._worth(self._chains(None))
        if self.schema.finite or len(self.starts) < FEW_EPISODES:
            return modelled
        return min(modelled, self._returns(), key=lambda worth: float(np.mean(worth.most - worth.least)))

    def evaluate(self, act: Act, overlap: float = 0.0) -> Evaluation:
        """`overlap` is the share of the log's rows that trained the policy."""
        choices = self.choices(act)
        chains = self._chains(choices)
        worth = self._worth(chains, choices.rehearsal)
        warnings = self.warnings(worth)
        if overlap > _NOTABLE_OVERLAP:
            warnings.append(
                f"about {overlap:.0%} of these rows trained the policy, which flatters it, so the interval is widened "
                "downwards; evaluate on episodes that it has not seen"
            )
            least = np.minimum(2 * worth.least - worth.estimate, self.behaviour.least)
            worth = replace(worth, least=np.maximum(least, min(self._range[0], worth.least.min())))
        robust = None
        if self.log.action_probabilities is not None and len(self.starts) >= FEW_EPISODES:
            robust, disagrees = self._doubly_robust(chains[0], choices, worth)
            if disagrees:
                warnings.append(
                    "the doubly robust estimate clearly differs from the model's, so the interval spans both; "
                    "the state may lack something that matters, or the action probabilities may be wrong"
                )
                shift = robust.estimate - worth.estimate
                worth = replace(worth, least=worth.least + min(shift, 0), most=worth.most + max(shift, 0))
        interval = worth.interval()
        return Evaluation(
            interval.estimate,
            interval.ci_low,
            interval.ci_high,
            gamma=self.gamma,
            method="a model counted from the log" if self.schema.finite else "fitted values on regions of the log",
            n_episodes=len(self.starts),
            warnings=warnings,
            behaviour=self.behaviour.interval(),
            gain=worth.minus(self.behaviour).interval(),
            doubly_robust=robust,
            unsupported=worth.unsupported,
        )

    def warnings(self, worth: Worth) -> list[str]:
        warnings = []
        if worth.unsupported > _NOTABLE_UNSUPPORTED:
            warnings.append(
                f"{worth.unsupported:.0%} of the value depends on states in which the log rarely or never takes the "
                "policy's action; the interval allows anything there from the worst reward to the best"
            )
        if worth.drift > _NOTABLE_DRIFT:
            warnings.append(
                "the policy steers away from the states that the log covers, so the interval is widened "
                f"{worth.drift:.0%} of the way to the worst and the best reward"
            )
        if worth.fails_rehearsal:
            warnings.append(
                "the policy does clearly worse in a simulator learned from the log than the estimate says, so the "
                "interval is widened downwards; small errors may build up over an episode"
            )
        if len(self.starts) < FEW_EPISODES:
            warnings.append(
                f"too few episodes ({len(self.starts)}) to tell where others would start, so the interval is widened"
            )
        if not self.schema.finite:
            warnings.append(
                "the states are continuous, so similar ones are pooled; the interval allows for the bias of that "
                "only roughly, so confirm the result with a trial"
            )
        return warnings

    @cached_property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.log.groups(), prepend=-1))

    @cached_property
    def _rehearse(self) -> Callable[[Act], Rehearsal | None]:
        return rehearser(self.log, self.schema, self.gamma, self.starts, self.seed)

    def _lowered(self, worth: Worth, rehearsal: Rehearsal) -> Worth:
        low = worth.interval().ci_low
        fall = low - rehearsal.floor(worth.estimate, low)
        if fall <= 1e-6 * np.abs(self._range).max():
            return worth
        return self._clipped(replace(worth, least=worth.least - fall, fails_rehearsal=True))

    def _chains(self, choices: Choices | None) -> list[Chain]:
        return chains_of(self.log, choices, self.schema, self.gamma, stream(self.seed, "regions"))

    def _worth(self, chains: list[Chain], rehearsal: Rehearsal | None = None) -> Worth:
        lowest, highest = self._range
        seeds = stream(self.seed, "worlds").integers(2**62, size=self.n_draws).tolist()
        outcomes = np.array(
            [[chain.redrawn(self.starts, seed) for chain in chains] for seed in self.progress(seeds, "bootstrap")]
        )
        unsupported = outcomes[..., 1]
        guesses = outcomes[..., 0] + unsupported * self._typical
        gathered = outcomes[..., 0] + _STRETCH * (guesses - np.median(guesses, axis=0))
        least, most = (gathered + unsupported * lowest).min(axis=1), (gathered + unsupported * highest).max(axis=1)
        drift = drift_doubt(chains[0], self.log, self.schema, self.starts)
        elsewhere = 1 / (len(self.starts) + 1) if len(self.starts) < FEW_EPISODES else 0
        for doubt in (drift, elsewhere):
            least, most = least + doubt * np.minimum(lowest - least, 0), most + doubt * np.maximum(highest - most, 0)
        known, unknown = chains[0].plain(self.starts)
        worth = self._clipped(Worth(known + unknown * self._typical, least, most, unknown, drift))
        return self._lowered(worth, rehearsal) if rehearsal else worth

    def _clipped(self, worth: Worth) -> Worth:
        """Without a discount the range is only a guess, which must not cut off what the log shows."""
        if self.gamma == 1:
            return worth
        least, most = worth.least.clip(*self._range), worth.most.clip(*self._range)
        return replace(worth, estimate=float(np.clip(worth.estimate, *self._range)), least=least, most=most)

    def _returns(self) -> Worth:
        """The mean discounted return of the episodes, each up to its first gap. What would follow is unknown."""
        log, (lowest, highest) = self.log, self._range
        lasts = np.flatnonzero(~log.continues())
        lasts = lasts[np.searchsorted(lasts, self.starts)]
        episodes, rows = np.searchsorted(self.starts, np.arange(len(log)), side="right") - 1, np.arange(len(log))
        discounts = self.gamma ** (rows - self.starts[episodes]) * (rows <= lasts[episodes])
        returns = np.bincount(episodes, discounts * log.rewards)
        tails = self.gamma * discounts[lasts] * ~log.terminated[lasts]
        rng, outcomes = stream(self.seed, "returns"), np.array([returns, tails])
        draws = np.array([outcomes @ rng.dirichlet(np.ones(len(returns))) for _ in range(self.n_draws)])
        estimate = float(returns.mean() + tails.mean() * self._typical)
        return Worth(estimate, draws @ [1, lowest], draws @ [1, highest], float(tails.mean()))

    def _doubly_robust(self, chain: Chain, choices: Choices, worth: Worth) -> tuple[Interval, bool]:
        """The estimate, and whether its correction is more than noise. Its interval adds the model's own doubt."""
        follows, rng = choices.actions == self.log.actions, stream(self.seed, "folds")
        model, corrections = doubly_robust_terms(self.log, follows, chain, self._typical, rng)
        estimate, error = (
            float((model + corrections).mean()),
            float(corrections.std() / np.sqrt(len(model) - 1)),
        )
        noise = rng.normal(0, error, self.n_draws) + corrections.mean()
        robust = self._clipped(Worth(estimate, worth.least + noise, worth.most + noise)).interval()
        rounding = 1e-9 * np.abs(self._range).max()
        return robust, abs(corrections.mean()) > _CLEAR_CORRECTION * error + rounding

    @cached_property
    def _range(self) -> tuple[float, float]:
        """The least and most that any state can be worth, if rewards stay within those that were seen."""
        ongoing, final = (np.append(self.log.rewards[rows], 0) for rows in (~self.log.terminated, self.log.terminated))
        if self.gamma == 1:
            steps = 2 * max(np.bincount(self.log.groups()).max(), len(self.log) / max(self.log.terminated.sum(), 1))
            return float(steps * ongoing.min() + final.min()), float(steps * ongoing.max() + final.max())
        extremes = np.append(ongoing / (1 - self.gamma), final)
        return float(extremes.min()), float(extremes.max())

    @cached_property
    def _typical(self) -> float:
        """The value of an average row, which stands in for what is unknown in the best guess."""
        going_on = self.gamma * (1 - self.log.terminated.mean())
        return float(np.clip(self.log.rewards.mean() / max(1 - going_on, 1e-12), *self._range))
