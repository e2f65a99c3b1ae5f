"""A small shop's log, and short cuts for reading tables."""

import numpy as np
import pandas as pd

import rled
from rled.io.reading import open_tables, read_experience
from rled.io.spec import Spec
from rled.workflow.preparing import Prepared

SHOP = """\
episode,step,stock,cost,action,reward,terminated,truncated
a,0,4,2.5,keep,0.5,0,0
a,1,3,2.75,buy,-1.25,0,0
a,2,8,2.25,keep,3,1,0
b,0,1,1200.5,buy,-2,0,0
b,1,6,3.5,keep,1.5,0,0
b,2,5,3.25,keep,0.25,0,1
"""
SHOP_TRANSITIONS = [
    ([4, 2.5], "keep", 0.5, [3, 2.75], False),
    ([3, 2.75], "buy", -1.25, [8, 2.25], False),
    ([8, 2.25], "keep", 3, None, True),
    ([1, 1200.5], "buy", -2, [6, 3.5], False),
    ([6, 3.5], "keep", 1.5, [5, 3.25], False),
]


def write(folder, text, name="log.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def read(log=None, demos=None, **keywords):
    spec = Spec.of(keywords)
    experience = read_experience(open_tables(demos, log, spec), spec)
    return Prepared(experience, experience, None).answered().experience


def rows_of(experience):
    log, actions = experience.transitions, experience.schema.actions
    parts = zip(log.states.tolist(), log.actions, log.rewards, log.next_states.tolist(), log.terminated, strict=True)
    return [(s, actions[a], r, None if ended else after, ended) for s, a, r, after, ended in parts]


def corridor(n_episodes=60, seed=0):
    """Five rooms in a row. Leaving the last by the right pays 1 and ends the episode. The log acts at random."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(n_episodes):
        room = 0
        for step in range(30):
            action = str(rng.choice(["left", "right"]))
            after = max(room + (1 if action == "right" else -1), 0)
            row = {"episode": episode, "step": step, "room": room, "action": action, "reward": float(after == 5)}
            rows.append(row | {"next_room": after, "terminated": after == 5, "action_probability": 0.5})
            if (room := after) == 5:
                break
    return rows


def tips(n=600):
    """One decision a row, at random. A tip pays where x > 0."""
    rng = np.random.default_rng(0)
    x, action = rng.normal(size=n).round(3), rng.choice(["none", "tip"], n)
    reward = 2 * (action == "tip") * np.sign(x) + rng.normal(size=n)
    return pd.DataFrame({"x": x, "action": action, "reward": reward.round(2)})


def by_weight(seed, n=2000):
    """Doses scatter about 10 a kilogram, and 11 is best. That gains 0.47."""
    rng = np.random.default_rng(seed)
    kg = rng.uniform(5, 120, n).round(1)
    dose = (10 * kg * rng.lognormal(0, 0.12, n)).round(1)
    reward = rng.normal(-20 * np.log(dose / kg / 11) ** 2, 0.5)
    return pd.DataFrame({"kg": kg, "x": rng.normal(size=n), "action": dose, "reward": reward})


def by_product(seed, n=2000):
    """Prices scatter about each product's own, and nine tenths of that is best."""
    rng = np.random.default_rng(seed)
    kinds, shares = rng.integers(4, size=n), rng.uniform(0.8, 1.2, n)
    prices = (np.array([5, 12, 30, 200])[kinds] * shares).round(2)
    reward = rng.normal(-50 * (shares - 0.9) ** 2, 0.5)
    return pd.DataFrame({"product": np.array(list("ABCD"))[kinds], "action": prices, "reward": reward})


BEFORE = {"other_columns": "before"}


def questions(log, **keywords):
    """The columns of each question that `rled.inspect` leaves open, by its code."""
    return {each.code: list(each.columns) for each in rled.inspect(log=log, quiet=True, **keywords).questions}


def plant(n_episodes=100):
    """A heater that moves x by 0.1. The log steers it to 0, with noise, and earns more where it is warmer."""
    rng, x, steps = np.random.default_rng(0), np.zeros(n_episodes), []
    for step in range(50):
        heats = (x < 0) ^ (rng.random(n_episodes) < 0.25)
        after = x + np.where(heats, 0.1, -0.1) + rng.normal(0, 0.02, n_episodes)
        rows = {"episode": range(n_episodes), "step": step, "x": x, "action": np.where(heats, "heat", "cool")}
        steps.append(pd.DataFrame(rows | {"reward": x - 0.5 * x**2, "next_x": after}))
        x = after
    return pd.concat(steps).sort_values(["episode", "step"], ignore_index=True)
