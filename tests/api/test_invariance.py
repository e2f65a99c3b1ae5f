"""An estimate depends on what a log says and on what a policy does, not on how either is written down."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rled
from tests.tables import BEFORE

Z = 1.645  # a 90% interval's half-width, in standard errors
THRESHOLD = -0.4
EPISODES = {1: 3000, 4: 800}  # by the number of decisions

pytestmark = [pytest.mark.parametrize("decisions", EPISODES), pytest.mark.parametrize("seed", [0, 1])]


def services(decisions, seed):
    """Machines under load or at the coast are serviced more, and earn more. A service pays only if they are worn."""
    rng = np.random.default_rng(seed)
    n = EPISODES[decisions]
    site = rng.choice(["coast", "hills", "plain"], n)
    wear = rng.normal(size=n)
    steps = []
    for step in range(decisions):
        load = rng.uniform(-1.5, 1.5, n)
        serviced = rng.random(n) < expit(0.7 * load + 0.6 * (site == "coast") - 0.2)
        columns = {
            "episode": np.arange(n),
            "step": step,
            "wear": wear,
            "load": load,
            "site": site,
            "action": np.where(serviced, "service", "run"),
            "reward": 2 + load + (site == "coast") + wear * (0.6 * serviced - 0.5) + rng.normal(size=n),
        }
        steps.append(pd.DataFrame(columns))
        wear = 0.7 * wear + 0.2 - 0.4 * serviced + rng.normal(0, 0.6, n)
    log = pd.concat(steps).sort_values(["episode", "step"], ignore_index=True)
    return log if decisions > 1 else log.drop(columns=["episode", "step"])


def rule(states):
    return np.where(states.wear > THRESHOLD, "service", "run")


def evaluate(policy, log, decisions, **keywords):
    shape = {"horizon": decisions, "gamma": 1} if decisions > 1 else {}
    return rled.evaluate(policy, log, quiet=True, **shape, **keywords, **BEFORE)


@cache
def as_drawn(decisions, seed):
    return evaluate(rule, services(decisions, seed), decisions)


def width(interval):
    return interval.ci_high - interval.ci_low


def assert_within_noise(result, expected, scale=1, shift=0):
    """`result` is in units where a return is `scale` times that of `expected`, plus `shift`."""
    for ours, theirs, origin in [(result, expected, shift), (result.gain, expected.gain, 0)]:
        standard_error = width(theirs) / (2 * Z)
        assert (ours.estimate - origin) / scale == pytest.approx(theirs.estimate, abs=standard_error)
        assert width(ours) / scale == pytest.approx(width(theirs), rel=0.15)


@pytest.mark.parametrize("order", ["action", "reward", "shuffled"])
def test_the_order_of_rows(decisions, seed, order):
    log = services(decisions, seed)
    log = log.sample(frac=1, random_state=seed) if order == "shuffled" else log.sort_values(order, kind="stable")
    assert_within_noise(evaluate(rule, log.reset_index(drop=True), decisions), as_drawn(decisions, seed))


def test_the_order_of_columns(decisions, seed):
    log = services(decisions, seed).iloc[:, ::-1]
    assert_within_noise(evaluate(rule, log, decisions), as_drawn(decisions, seed))


def test_the_names_of_columns_and_labels(decisions, seed):
    """The new names sort in another order than the old."""

    def renamed_rule(states):
        return np.where(states.abrasion > THRESHOLD, "fix", "leave")

    log = services(decisions, seed)
    log["action"] = log.action.map({"service": "fix", "run": "leave"})
    log["site"] = log.site.map({"coast": "west", "hills": "north", "plain": "east"})
    if decisions > 1:
        log["episode"] = "machine " + (log.episode.max() - log.episode).astype(str)
    log = log.rename(columns={"wear": "abrasion", "load": "torque", "site": "plant", "action": "job", "reward": "net"})
    result = evaluate(renamed_rule, log, decisions, action="job", reward="net")
    assert_within_noise(result, as_drawn(decisions, seed))


def test_the_units_of_columns(decisions, seed):
    def rescaled_rule(states):
        return np.where(states.wear > THRESHOLD / 10_000, "service", "run")

    log = services(decisions, seed)
    log = log.assign(wear=log.wear / 10_000, load=90_000 - 5000 * log.load)
    assert_within_noise(evaluate(rescaled_rule, log, decisions), as_drawn(decisions, seed))


@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1e5, 0), (1.8, 32)])
def test_the_units_of_the_reward(decisions, seed, scale, shift):
    log = services(decisions, seed)
    result = evaluate(rule, log.assign(reward=scale * log.reward + shift), decisions)
    assert_within_noise(result, as_drawn(decisions, seed), scale, decisions * shift)


def test_the_form_of_the_policy(decisions, seed):
    """The fitted policy reads only the wear, so the confounders are context to it and state to the others."""
    demos = pd.DataFrame({"wear": np.linspace(-3, 3, 200)})
    fitted = rled.fit(demos.assign(action=rule(demos)), algo="clone", quiet=True)
    log = services(decisions, seed)
    as_function = evaluate(lambda states: fitted.predict(states[["wear"]]), log, decisions)
    as_column = evaluate(rled.from_column("plan"), log.assign(plan=fitted.predict(log[["wear"]])), decisions)
    for result in (as_column, evaluate(fitted, log, decisions)):
        for ours, expected in [(result, as_function), (result.gain, as_function.gain)]:
            assert ours.estimate == pytest.approx(expected.estimate)
            assert width(ours) == pytest.approx(width(expected))
