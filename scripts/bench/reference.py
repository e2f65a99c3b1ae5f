"""The paper's learners written the plain way, for finite states with every action allowed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import clarabel
import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from rled.algos.base import TABLES, Algorithm, Fit, Need, Problem
from rled.algos.baselines.apid import APID
from rled.algos.baselines.linear import Projection
from rled.arrays import Floats, Ints
from rled.data.index import distinct
from rled.policies.kinds import GreedyPolicy
from rled.streams import draw_seed

_N_TREES = 30
_KERNEL_RIDGE = 1e-5


@dataclass(frozen=True)
class PlainBoosting(Algorithm):
    """Algorithm 2 at the paper's settings, in vectorised numpy on scikit-learn's trees.

    Q is kept as a table over the distinct states, so each tree is fitted once and predicts once.
    """

    criterion: Literal["classif", "residual1", "residual2"]

    def sees(self) -> Need:
        return Need.DEMONSTRATIONS if self.criterion == "classif" else TABLES

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        n_actions, (shown, log) = problem.schema.n_actions, problem.tables()
        states, numbers = distinct(np.concatenate([shown.states, log.states, log.next_states]))
        demonstrated, origins, successors = np.split(numbers, [len(shown), len(shown) + len(log)])
        inputs, cells = _with_actions(states, n_actions), origins * n_actions + log.actions
        margins, shares = 1 - np.eye(n_actions)[shown.actions], np.full(len(shown), 1 / len(shown))
        discounts, n_alike = problem.gamma * ~log.terminated, np.bincount(cells)[cells]

        def embed(values: Floats) -> Floats:
            if self.criterion != "residual2":
                return values
            return np.bincount(cells, values)[cells] / (n_alike + _KERNEL_RIDGE * len(log))

        q, trees = np.zeros((len(states), n_actions)), []
        for i in range(_N_TREES):
            ranked = q + 1e-10 * rng.random(q.shape)
            rivals = demonstrated * n_actions + (ranked[demonstrated] + margins).argmax(axis=1)
            next_cells = successors * n_actions + ranked.argmax(axis=1)[successors]
            slopes = 2 * (q.take(cells) - log.rewards - embed(discounts * q.take(next_cells))) / max(1, len(log))
            samples = np.concatenate([demonstrated * n_actions + shown.actions, rivals, cells, next_cells])
            weights = np.concatenate([-shares, shares, slopes, -discounts * embed(slopes)])
            tree = DecisionTreeClassifier(random_state=draw_seed(rng))
            trees.append(tree.fit(inputs[samples], np.where(weights > 0, 1, -1), sample_weight=np.abs(weights)))
            q -= tree.predict(inputs).reshape(q.shape) / (i + 1)

        def scores(rows: Floats) -> Floats:
            outputs = np.array([tree.predict(_with_actions(rows, n_actions)) for tree in trees])
            return (-1 / np.arange(1, _N_TREES + 1) @ outputs).reshape(-1, n_actions)

        return Fit(GreedyPolicy(scores, draw_seed(rng)))


@dataclass(frozen=True)
class AfreshAPID(APID):
    """Builds each quadratic programme from the samples, in sparse matrices, and solves it with Clarabel."""

    def evaluator(self, problem: Problem, projection: Projection) -> Callable[[Ints], Floats]:
        return lambda policy: Programme(self, problem, projection, policy).solve()


class Programme:
    """APID's programme for one policy, with a slack for each demonstration and unit margins."""

    def __init__(self, settings: APID, problem: Problem, projection: Projection, policy: Ints) -> None:
        (shown, log), situations, features = problem.tables(), projection.situations, projection.features
        now = features(situations.origins, log.actions)
        then = features(situations.successors, policy[situations.successors]) * ~log.terminated[:, None]
        fitted = sparse.diags_array(1 / ((now.T @ now).diagonal() + len(log) * settings.ridge)) @ now.T
        self._errors = (now - problem.gamma * now @ (fitted @ then)) / np.sqrt(len(log))
        self._targets = now @ (fitted @ log.rewards) / np.sqrt(len(log))
        self._slacks, rivals = np.nonzero(np.arange(projection.n_actions) != shown.actions[:, None])
        states = situations.demonstrated[self._slacks]
        self._leads = features(states, shown.actions[self._slacks]) - features(states, rivals)
        self._costs, self._ridge = np.full(len(shown), settings.expert_weight / len(shown)), settings.weight_ridge

    def criterion(self, weights: Floats) -> float:
        errors = self._errors @ weights - self._targets
        slacks = (1 - self._leads @ weights).reshape(len(self._costs), -1).max(axis=1).clip(min=0)
        return float(errors @ errors + self._ridge * weights @ weights + self._costs @ slacks)

    def solve(self) -> Floats:
        n_weights, slack = self._errors.shape[1], sparse.eye_array(len(self._costs), format="csr")
        hessian = sparse.triu(
            2 * (self._errors.T @ self._errors + self._ridge * sparse.eye_array(n_weights)), format="csc"
        )
        constraints = -sparse.block_array([[self._leads, slack[self._slacks]], [None, slack]], format="csc")
        hessian.resize((constraints.shape[1],) * 2)
        gradient = np.append(-2 * self._errors.T @ self._targets, self._costs)
        bounds = np.append(-np.ones(len(self._slacks)), np.zeros(len(self._costs)))
        options = clarabel.DefaultSettings()
        options.verbose = False
        cones = [clarabel.NonnegativeConeT(len(bounds))]
        return np.array(clarabel.DefaultSolver(hessian, gradient, constraints, bounds, cones, options).solve().x)[
            :n_weights
        ]


def _with_actions(states: Floats, n_actions: int) -> Floats:
    return np.column_stack([states.repeat(n_actions, axis=0), np.tile(np.arange(n_actions), len(states))])
