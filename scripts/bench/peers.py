"""Exact solves against QuantEcon, and trees against LightGBM."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
from quantecon.markov import DiscreteDP

from rled.envs.finite.garnet import Garnet
from rled.envs.finite.highway import Highway
from rled.mdp.model import FiniteMDP
from rled.mdp.planning import OPTIMALITY_TOLERANCE, solve
from rled.streams import stream
from rled.trees.binning import MAX_BINS
from rled.trees.learners import CompiledTrees
from scripts.bench.measuring import Row, in_turn, ratio, seconds_of

_DENSE_STATES = 1000
_N_TREES = 5


def planning(quick: bool, folder: Path) -> Iterator[Row]:
    large = Garnet(dimensions=4 if quick else 5, side=10)
    for name, environment in [("Garnet", Garnet()), ("Highway", Highway()), ("Garnet", large)]:
        mdp = environment.build(stream(0, "env", 0))
        ours = partial(solve, mdp.dynamics.continuation, mdp.rewards, mdp.gamma)
        methods, values = _quantecon_methods(mdp), ours().values
        for method, run in methods.items():
            if np.abs(run().v - values).max() > 1e-6:
                raise RuntimeError(f"the values differ from those of QuantEcon's {method}")
        best = min(methods, key=lambda method: min(seconds_of(methods[method]) for _ in range(2)))
        repeats = 21 if len(values) <= _DENSE_STATES else 5
        times = in_turn([partial(seconds_of, methods[best]), partial(seconds_of, ours)], repeats)
        work = f"Speed-up of an exact solve: {name}, {len(values):,} states"
        yield ratio(work, "QuantEcon's `DiscreteDP` at its best", *times, at_least=1, note=best)


def _quantecon_methods(mdp: FiniteMDP) -> dict[str, partial]:
    """Its methods that suit the size. The iterative ones stop at ε = 1e-8, which is looser than our solver."""
    (n_states, n_actions), matrix = mdp.rewards.shape, mdp.dynamics.continuation
    forms = {
        "sparse": DiscreteDP(mdp.rewards.ravel(), matrix, mdp.gamma, *np.divmod(np.arange(matrix.shape[0]), n_actions))
    }
    if n_states <= _DENSE_STATES:
        forms["dense"] = DiscreteDP(mdp.rewards, matrix.toarray().reshape(n_states, n_actions, n_states), mdp.gamma)
    methods = {}
    for form, problem in forms.items():
        for k in (20, 80):
            options = {"epsilon": OPTIMALITY_TOLERANCE, "k": k, "max_iter": 10_000}
            methods[f"modified policy iteration, k={k}, {form}"] = partial(problem.solve, "mpi", **options)
        if n_states <= _DENSE_STATES:  # larger factors fill in
            methods[f"policy iteration, {form}"] = partial(problem.solve, "pi")
    return methods


def trees(quick: bool, folder: Path) -> Iterator[Row]:
    """Both grow one tree at a time on binned rows with noisy labels, and give its output on every row."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100_000 if quick else 1_000_000, 10))
    labels = np.sin(2 * rows).sum(axis=1) + rows[:, 0] * rows[:, 1] + rng.normal(size=len(rows)) > 0
    sizes = rng.exponential(size=len(rows))
    weights = np.column_stack([sizes * ~labels, sizes * labels])
    for depth in (6, 10):
        settings = {"max_depth": depth, "num_leaves": 2**depth, "max_bin": MAX_BINS, "num_threads": 1, "verbose": -1}
        # Squared error on two labels is the Gini impurity. At this rate, every tree is fitted to the same labels.
        settings |= {"objective": "regression", "learning_rate": 1e-9, "min_data_in_leaf": 1}
        booster = lightgbm.Booster(settings, lightgbm.Dataset(rows, labels, weight=sizes, params=settings))
        ours = partial(CompiledTrees(rows, 1, depth).fit, weights, 0)
        booster.update()
        n_leaves = len(ours()[0].features) // 2 + 1, booster.dump_model()["tree_info"][0]["num_leaves"]
        timers = [
            lambda grow=grow: statistics.fmean(seconds_of(grow) for _ in range(_N_TREES))
            for grow in (ours, booster.update)
        ]
        work = f"Time of a tree of depth {depth} on {len(rows):,} × 10 rows"
        note = "{:,} / {:,} leaves".format(*n_leaves)
        yield ratio(work, "LightGBM: same depth, 256 bins, one thread", *in_turn(timers, 5), at_most=1.5, note=note)
