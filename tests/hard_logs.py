"""Made-up logs that mislead a plain estimator. Each docstring gives the truth."""

import numpy as np
import pandas as pd
from scipy.special import expit


def plots_by_arm(seed, n=2400):
    """An even trial whose control plots all come first. Compost adds 0.5, so it gains 0.25 over the log."""
    rng = np.random.default_rng(seed)
    composted = np.arange(n) >= n // 2
    harvest = 3 + 0.5 * composted + rng.normal(size=n)
    action = np.where(composted, "compost", "control")
    return pd.DataFrame({"slope": rng.integers(0, 45, n), "action": action, "reward": harvest})


def two_terms(seed, n):
    """A row for each pupil. Those with good midterms get more tutoring, and no tutoring has any effect."""
    rng = np.random.default_rng(seed)
    midterm = rng.normal(size=n)
    return pd.DataFrame(
        {
            "entry": rng.normal(size=n),
            "autumn": np.where(rng.random(n) < 0.5, "tutor", "class"),
            "midterm": midterm,
            "spring": np.where(rng.random(n) < expit(0.9 * midterm), "tutor", "class"),
            "final": 1.5 * midterm + rng.normal(size=n),
        }
    )


def discounts(seed, n=5000):
    """Half get a discount, mostly the heavy users. Each loses 0.8, so giving all one gains -0.4."""
    rng = np.random.default_rng(seed)
    usage = rng.uniform(-2, 2, n)
    discounted = rng.random(n) < expit(usage)
    return pd.DataFrame(
        {
            "tenure": rng.integers(1, 60, n),
            "usage": usage,
            "action": np.where(discounted, "discount", "list price"),
            "reward": 5 + 1.5 * usage - 0.8 * discounted + rng.normal(size=n),
        }
    )


def summer_flyers(seed, n=3000):
    """Half get a flyer, mostly in the busy summer. Each loses 0.6, so giving all one gains -0.3."""
    rng = np.random.default_rng(seed)
    days = pd.date_range("2023-03-01", "2023-08-31")
    date = days[rng.integers(len(days), size=n)]
    is_summer = date.month >= 6
    flyer = rng.random(n) < np.where(is_summer, 0.8, 0.2)
    return pd.DataFrame(
        {
            "visited": date.strftime("%Y-%m-%d"),
            "party": rng.integers(1, 7, n),
            "action": np.where(flyer, "flyer", "nothing"),
            "reward": 4 + 2.5 * is_summer - 0.6 * flyer + rng.normal(size=n),
        }
    )


def two_sites(seed, n=5000):
    """Two sites that no column names tried the new layout on 20% and 80%. The old is worth 3.5, and the new 3."""
    rng = np.random.default_rng(seed)
    is_busy_site = rng.random(n) < 0.5
    propensity = np.where(is_busy_site, 0.8, 0.2)
    is_new = rng.random(n) < propensity
    return pd.DataFrame(
        {
            "screen": rng.uniform(5, 30, n),
            "action": np.where(is_new, "new", "old"),
            "action_probability": np.where(is_new, propensity, 1 - propensity),
            "reward": 2 + 3 * is_busy_site - 0.5 * is_new + rng.normal(size=n),
        }
    )


def gym_members(seed, members=60, visits=15):
    """Each member keeps one plan and has a level of their own. The plans are equally good."""
    rng = np.random.default_rng(seed)
    member = np.repeat(np.arange(members), visits)
    plan = rng.permutation(np.resize(["fixed", "flexible"], members))
    level = rng.normal(0, 1.5, members)
    return pd.DataFrame(
        {
            "member_id": np.char.add("M", member.astype(str)),
            "hour": rng.uniform(6, 22, len(member)),
            "action": plan[member],
            "reward": level[member] + rng.normal(size=len(member)),
        }
    )


def parcels(seed, n=1200):
    """Either carrier loses one parcel in 150, at a cost of 300. The bike carries few, so often it has lost none."""
    rng = np.random.default_rng(seed)
    is_lost = rng.random(n) < 1 / 150
    return pd.DataFrame(
        {
            "kilos": rng.uniform(0, 5, n),
            "action": np.where(rng.random(n) < 0.07, "bike", "van"),
            "reward": 6 - 300 * is_lost + rng.normal(0, 0.05, n),
        }
    )


def panel(seed, n=500):
    """A sample in which a household stands for 25, 40 or 80. The tariffs are equally good."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "rooms": rng.integers(1, 6, n),
            "action": rng.choice(["flat", "peak"], n),
            "reward": rng.normal(2, 1, n),
            "households": rng.choice([25, 40, 80], n),
        }
    )


def tallies(seed):
    """Clicks on two headlines, with a row for each device, headline and outcome, and how often it was seen."""
    rng = np.random.default_rng(seed)
    levels = [["phone", "tablet", "desktop"], ["long", "short"], [0, 1]]
    table = pd.MultiIndex.from_product(levels, names=["device", "action", "reward"]).to_frame(index=False)
    click_rate = np.where(table.action == "short", 0.4, 0.25)
    return table.assign(seen=rng.poisson(500 * np.where(table.reward, click_rate, 1 - click_rate)))


def dropouts(seed, n=5000):
    """Beginners do badly on the fast course, and mostly leave no score. It is worth 5, and the slow one 5.5."""
    rng = np.random.default_rng(seed)
    is_beginner = rng.permutation(n) < n // 2
    is_fast = rng.random(n) < 0.5
    score = np.where(is_beginner, 4 - 2 * is_fast, 7 + is_fast) + rng.normal(size=n)
    is_missing = rng.random(n) < np.where(is_beginner & is_fast, 0.75, 0.1)
    return pd.DataFrame(
        {
            "background": np.where(is_beginner, "beginner", "experienced"),
            "action": np.where(is_fast, "fast", "slow"),
            "reward": np.where(is_missing, np.nan, score),
        }
    )


def heaters(seed, n=5000):
    """The heater was on a quarter of the time, and adds 16. Turning it on at the toss of a coin is worth 8."""
    rng = np.random.default_rng(seed)
    outside = rng.normal(size=n)
    is_on = rng.random(n) < 0.25
    return pd.DataFrame(
        {
            "outside": outside,
            "action": np.where(is_on, "on", "off"),
            "action_probability": np.where(is_on, 0.25, 0.75),
            "reward": 16 * is_on + outside + rng.normal(size=n),
        }
    )


def trades(seed, n=250, length=24):
    """Buying earns the spread, which is drawn afresh at each step. Near a spread of 0 the action hardly matters."""
    rng = np.random.default_rng(seed)
    spread = rng.uniform(-2, 2, (n, length + 1))
    bought = rng.random((n, length)) < 0.5
    return pd.DataFrame(
        {
            "episode": np.repeat(np.arange(n), length),
            "spread": spread[:, :-1].ravel(),
            "next_spread": spread[:, 1:].ravel(),
            "action": np.where(bought, "buy", "pass").ravel(),
            "reward": (bought * spread[:, :-1] + rng.normal(0, 0.15, (n, length))).ravel(),
        }
    )


def free_delivery(seed, n=5000):
    """Delivery adds 1.5. It was tried on half of the 60% who live within 12 km, so there it gains 0.45 a row."""
    rng = np.random.default_rng(seed)
    km = rng.uniform(0, 20, n)
    delivered = (km < 12) & (rng.random(n) < 0.5)
    return pd.DataFrame(
        {
            "km": km.round(2),
            "action": np.where(delivered, "deliver", "collect"),
            "reward": 6 - 0.15 * km + 1.5 * delivered + rng.normal(size=n),
        }
    )


FIXES = np.array(["reboot", "cable", "driver"])
FAULT_SHARES = np.array([0.5, 0.25, 0.25])
RIGHT_FIX_WORKS = 0.7
WRONG_FIX_WORKS = 0.03
ATTEMPTS = 7


def repairs(seed, n=4000):
    """Each printer needs one fix, which no column shows, and fixes are tried at random until one works.

    That repairs 0.87. Rebooting every time repairs 0.60, though at first it is the likeliest fix.
    """
    rng = np.random.default_rng(seed)
    needed = rng.choice(FIXES, (n, 1), p=FAULT_SHARES)
    tried = rng.choice(FIXES, (n, ATTEMPTS))
    works = rng.random((n, ATTEMPTS)) < np.where(tried == needed, RIGHT_FIX_WORKS, WRONG_FIX_WORKS)
    is_still_broken = works.cumsum(axis=1) - works == 0
    episode, step = np.indices((n, ATTEMPTS))
    columns = {
        "episode": episode,
        "step": step,
        "queue": rng.exponential(size=(n, ATTEMPTS)),
        "action": tried,
        "reward": works.astype(int),
        "terminated": works,
    }
    return pd.DataFrame({name: values[is_still_broken] for name, values in columns.items()})


def night_shifts(seed, n=600, nights=10):
    """Managers add a worker on half of the nights, mostly the hectic ones, which only their probabilities show.

    A worker adds 0.5 a night, so never adding one gains -2.5.
    """
    rng = np.random.default_rng(seed)
    episode, step = np.indices((n, nights)).reshape(2, -1)
    is_hectic = rng.random(len(step)) < 0.5
    propensity = np.where(is_hectic, 0.8, 0.2)
    added = rng.random(len(step)) < propensity
    return pd.DataFrame(
        {
            "episode": episode,
            "step": step,
            "line": rng.choice(["north", "south"], len(step)),
            "action": np.where(added, "extra", "usual"),
            "action_probability": np.where(added, propensity, 1 - propensity),
            "reward": 3 + 0.5 * added - 2.5 * is_hectic + rng.normal(size=len(step)),
        }
    )
