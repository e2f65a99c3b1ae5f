"""Tables in the shapes that people bring, each with a known answer."""

import numpy as np
import pandas as pd

STAGES = {"stages": [(["before"], "first"), (["between"], "second")], "reward": "outcome"}


def _useless(rng, n_rows, count=2):
    return pd.DataFrame({f"noise{i}": rng.normal(size=n_rows).round(3) for i in range(count)})


def _episodes(count, length):
    episodes, steps = np.divmod(np.arange(count * length), length)
    return pd.DataFrame({"episode": episodes, "step": steps})


def letters(seed=0, n_rows=1200):
    """Phoning pays 1 for the far, and posting for the near. The log earns 0.5."""
    rng = np.random.default_rng(seed)
    table = _useless(rng, n_rows).assign(
        km=rng.integers(100, size=n_rows), action=rng.choice(["post", "phone"], n_rows)
    )
    return table.assign(reward=((table.km >= 50) == (table.action == "phone")) + rng.normal(0, 0.5, n_rows).round(2))


def adverts(seed=0, n_rows=10_000, n_actions=30, rate=0.01):
    """Every policy is worth the click `rate`."""
    rng = np.random.default_rng(seed)
    table = _useless(rng, n_rows).assign(action=rng.integers(n_actions, size=n_rows), action_probability=1 / n_actions)
    return table.assign(reward=rng.binomial(1, rate, n_rows))


def two_doses(seed=0, n_rows=800):
    """High first, then high only if `between` is positive. Always high is worth 1, and the log 0.5."""
    rng = np.random.default_rng(seed)
    first, second = rng.choice(["low", "high"], (2, n_rows))
    before, between = rng.normal(size=(2, n_rows)).round(2)
    outcome = (first == "high") + before + (second == "high") * between + rng.normal(0, 0.5, n_rows)
    return pd.DataFrame({"before": before, "first": first, "between": between, "second": second, "outcome": outcome})


def orchard(seed=0, count=400):
    """Three seasons with no end column. Plant twice and then pick: worth 6. The log earns 2.25."""
    rng = np.random.default_rng(seed)
    plants = rng.integers(2, size=(count, 3))
    trees = (plants.cumsum(axis=1) - plants).ravel()
    table = _episodes(count, 3).assign(trees=trees, action=np.where(plants.ravel(), "plant", "pick"))
    return table.assign(reward=3 * trees * (table.action == "pick") + rng.normal(0, 0.5, len(table)).round(2))


def leads(seed=0, count=1000):
    """A fifth of the leads last five steps and buy, which no column shows. Every episode ends."""
    rng = np.random.default_rng(seed)
    table = _episodes(count, 5).assign(score=rng.normal(size=5 * count), action=rng.choice(["ring", "rest"], 5 * count))
    lengths = np.where(rng.random(count) < 0.2, 5, 1).repeat(5)
    table = table.assign(reward=np.where(table.step == 4, 2.0, -0.2), terminated=table.step == lengths - 1)
    return table[table.step < lengths]


def diners(seed=0, count=50):
    """Some always spend more. Over 20 visits, always `special` is worth 30 and gains 5."""
    rng = np.random.default_rng(seed)
    table = _episodes(count, 20).assign(day=rng.integers(2, size=20 * count))
    table["action"] = rng.choice(["usual", "special"], len(table))
    spend = rng.normal(1, 1, count).repeat(20) + rng.normal(0, 0.5, len(table))
    return table.assign(reward=spend + 0.5 * (table.action == "special"))
