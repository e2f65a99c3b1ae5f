"""A small catalogue whose mean rewards are known."""

import numpy as np
import pandas as pd
from scipy.special import softmax

FLAGS = {"request": "visit", "chosen": "shown", "action": "book", "quiet": True}
VOUCHED = FLAGS | {"other_columns": "before"}
GENRES = ["crime", "poetry", "travel"]
SIZE = 4

_RNG = np.random.default_rng(0)
BOOKS = pd.DataFrame(
    {
        "book": [f"B{i:03}" for i in range(120)],
        "genre": _RNG.choice(GENRES, 120),
        "price": _RNG.uniform(5, 15, 120).round(2),
        "stars": _RNG.uniform(1, 5, 120).round(1),
    }
)
APPEAL = pd.Series(np.where(np.arange(120) % 20 == 0, 2.0, 0.0), BOOKS.book)


def candidates(n, seed, books=BOOKS[:60]):
    rng = np.random.default_rng(seed)
    visits = pd.DataFrame({"visit": 1000 * seed + np.arange(n), "likes": rng.choice(GENRES, n)})
    visits["budget"] = rng.uniform(5, 15, n).round(2)
    picks = rng.random((n, len(books))).argsort(axis=1)[:, :SIZE].ravel()
    parts = visits.iloc[np.arange(n).repeat(SIZE)], books.iloc[picks]
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def means(rows):
    liking = 1.5 * (rows.likes == rows.genre) - 0.4 * (rows.price - rows.budget).abs()
    return (liking + 0.3 * rows.stars + 0.3 * rows.budget).to_numpy() + APPEAL[rows.book].to_numpy()


def logged(rows, chances, seed):
    """With a choice drawn by the `chances` (N, SIZE), and its reward."""
    rng = np.random.default_rng(seed)
    shown = (chances.cumsum(axis=1) > rng.random((len(chances), 1))).argmax(axis=1)[:, None] == np.arange(SIZE)
    shown, rewards = shown.ravel(), (means(rows) + rng.normal(size=len(rows))).round(3)
    outcomes = {"action_probability": chances.ravel(), "reward": rewards}
    return rows.assign(shown=1 * shown, **{name: np.where(shown, own, np.nan) for name, own in outcomes.items()})


def todays_chances(rows):
    return 0.6 * softmax(rows.stars.to_numpy().reshape(-1, SIZE), axis=1) + 0.4 / SIZE


def log(n, seed):
    rows = candidates(n, seed)
    return logged(rows, todays_chances(rows), seed)


def value(rows, scores):
    return (
        means(rows)
        .reshape(-1, SIZE)[np.arange(len(rows) // SIZE), np.reshape(scores, (-1, SIZE)).argmax(axis=1)]
        .mean()
    )


def loss(rows, scores):
    best = value(rows, means(rows))
    return (best - value(rows, scores)) / (best - means(rows).mean())


def by_decisions(rows):
    """A row for each visit, whose candidates are its allowed actions."""
    allowed = rows.groupby("visit", sort=False).book.agg("|".join).to_numpy()
    firsts = rows[rows.shown == 1] if "shown" in rows else rows[::SIZE].drop(columns="book")
    return firsts.drop(columns=["visit", "shown", *BOOKS.columns[1:]], errors="ignore").assign(allowed_actions=allowed)


def coin_flips(seed):
    """Random choices, whose clicks no ranker can foresee."""
    log = logged(candidates(3000, seed), np.full((3000, SIZE), 1 / SIZE), seed)
    return log.assign(reward=np.where(log.shown, np.random.default_rng([seed, 1]).random(len(log)) < 0.3, np.nan))


MADE_FROM_RATES = {
    "revenue": lambda rows, clicks: rows.book.map(clicks.mean()) * rows.price,
    "blend": lambda rows, clicks: rows.book.map(clicks.mean()) + rows.stars / 20,
    "floor": lambda rows, clicks: rows.book.map(clicks.mean().where(clicks.count() >= 47, 0)),
}
