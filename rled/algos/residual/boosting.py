"""Residual1, Residual2 and Classif: Algorithm 2 of Piot, Geist and Pietquin (2014) on three criteria."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from rled.algos.base import TABLES, Algorithm, Fit, Need, Problem
from rled.algos.margin import Margin, margin_matrix
from rled.algos.residual.embeddings import Embedding, LowRank, OwnSample, SameCell
from rled.algos.residual.objective import Objective
from rled.algos.tiny import tiny_problem
from rled.arrays import Floats, Ints
from rled.compiled import compiled
from rled.data.index import Situations, distinct
from rled.data.schema import Schema
from rled.features.bases import by_action, fit_radial
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import BoostedScores
from rled.settings import Count, NonNegative, Positive
from rled.streams import draw_seed
from rled.trees.forest import Forest
from rled.trees.learners import WEAK_LEARNERS

TreeCount = Annotated[int, Meta(ge=1, le=100_000)]

# Far above rounding error and far below any step, as a share of the first step.
_TIE_BREAK_SIZE = 1e-10
_KERNEL_CENTRES = 256
_LARGE_TABLE = 10_000
_DEPTH_ON_LARGE_TABLES = 6


@dataclass(frozen=True)
class Boosting(Algorithm):
    """Q_{i+1} = Q_i − ξ_i·k_i from Q_0 = 0, where the ±1 tree k_i is fitted to a subgradient at Q_i.

    The steps are ξ_i = step_size / (i+1)^step_decay. A `max_depth` of None grows trees in full. So does `auto`, except
    on over 10,000 rows whose states do not recur, where full trees are huge and learn each row's noise.
    """

    n_trees: TreeCount = 30
    step_size: Positive = 1.0
    step_decay: NonNegative = 1.0
    margin: Margin = 1.0
    max_depth: Count | Literal["auto"] | None = "auto"
    tree: Literal["compiled", "sklearn"] = "compiled"

    groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        n_actions = problem.schema.n_actions
        situations = Situations.of(*problem.tables(), n_actions)
        objective = self.objective(problem, situations, rng)
        inputs = problem.schema.inputs(situations.states)
        max_depth = self._depth_for(problem)
        learner = WEAK_LEARNERS[self.tree](inputs, n_actions, max_depth)
        steps = (self.step_size / np.arange(1, self.n_trees + 1) ** self.step_decay).tolist()
        seeds = rng.integers(2**31, size=self.n_trees).tolist()

        q, tie_breaks = np.zeros((len(inputs), n_actions)), np.empty((len(inputs), n_actions))
        trees = []
        for i in problem.progress(range(self.n_trees), "trees"):
            rng.random(out=tie_breaks)
            tie_breaks *= _TIE_BREAK_SIZE * self.step_size
            tree, outputs = learner.fit(objective.subgradient(q, tie_breaks), seeds[i])
            _descend(q, steps[i], outputs)
            trees.append(tree)

        scores = BoostedScores(problem.schema, Forest.weighted_sum(trees, [-step for step in steps]))
        diagnostics = {
            "bellman_term": objective.bellman_term(q),
            "expert_term": objective.expert_term(q),
            "max_depth": max_depth,
        }
        return Fit(GreedyPolicy(scores, draw_seed(rng)), diagnostics)

    def check(self, schema: Schema) -> None:
        margin_matrix(self.margin, schema.n_actions)

    def warm_up(self) -> None:
        replace(self, n_trees=1, margin=1.0).fit(tiny_problem(), np.random.default_rng(0))

    def objective(self, problem: Problem, situations: Situations, rng: np.random.Generator) -> Objective:
        margins = margin_matrix(self.margin, problem.schema.n_actions)
        return Objective(
            situations, *problem.tables(), gamma=problem.gamma, expert_weight=1, margins=margins, embedding=OwnSample()
        )

    def _depth_for(self, problem: Problem) -> int | None:
        if self.max_depth != "auto":
            return self.max_depth
        is_large = sum(map(len, problem.tables())) > _LARGE_TABLE
        return _DEPTH_ON_LARGE_TABLES if is_large and not problem.schema.finite else None


@dataclass(frozen=True)
class Classif(Boosting):
    """Minimises J_E alone: a large-margin classifier of the demonstrations."""

    needs = Need.DEMONSTRATIONS


@dataclass(frozen=True)
class Residual1(Boosting):
    """Minimises Ĵ_RL + λ·J_E, which is biased where transitions are random. λ is `expert_weight`."""

    expert_weight: NonNegative = 1.0
    next_state_gradient: bool = True

    uses = TABLES

    def objective(self, problem: Problem, situations: Situations, rng: np.random.Generator) -> Objective:
        return Objective(
            situations,
            *problem.tables(),
            gamma=problem.gamma,
            expert_weight=self.expert_weight,
            margins=margin_matrix(self.margin, problem.schema.n_actions),
            embedding=self.embedding(problem, situations, rng),
            next_state_gradient=self.next_state_gradient,
        )

    def embedding(self, problem: Problem, situations: Situations, rng: np.random.Generator) -> Embedding:
        return OwnSample()


@dataclass(frozen=True)
class Residual2(Residual1):
    """Minimises J̄_RL + λ·J_E, where an RKHS embedding removes the bias. λ_K is `kernel_ridge`.

    The paper's canonical kernel needs states that recur. For others, `auto` takes a smooth one.
    """

    kernel_ridge: NonNegative = 1e-5
    kernel: Literal["auto", "canonical", "smooth"] = "auto"

    def embedding(self, problem: Problem, situations: Situations, rng: np.random.Generator) -> Embedding:
        schema, (demonstrations, transitions) = problem.schema, problem.tables()
        if transitions and (self.kernel == "smooth" or (self.kernel == "auto" and not schema.finite)):
            features = fit_radial(schema, demonstrations, transitions, _KERNEL_CENTRES, rng)(transitions.states)
            return LowRank(by_action(features, transitions.actions, schema.n_actions), self.kernel_ridge)
        states = distinct(situations.states)[1][situations.origins]
        return SameCell(states * schema.n_actions + transitions.actions, self.kernel_ridge)


@compiled
def _descend(q: Floats, step: float, outputs: Ints) -> None:
    flat = q.ravel()
    for cell in range(len(flat)):
        flat[cell] -= step * outputs[cell]
