"""The candidate policies, and the trials that choose among them."""

from dataclasses import dataclass

import numpy as np

from rled.algos.base import Problem
from rled.algos.planners.smooth.halves import N_MEMBERS, OPPOSITES
from rled.algos.planners.smooth.planning import FittedValueIteration, mean_plan
from rled.algos.planners.smooth.rollouts import Returns, Rollouts, Team
from rled.algos.planners.smooth.search import evolve, join, keep_best
from rled.algos.planners.smooth.simulator import LearnedModel
from rled.arrays import Floats, Ints
from rled.policies.scorers import Scorer, SummedScores
from rled.policies.votes import VoteScores

Recipes = dict[str, dict[str, float]]
"""For each candidate, the weights of the parts whose scores it sums. The first candidate is the one to beat."""

_LIKE_THE_EXPERT: Recipes = {
    "clone": {"clone": 1},
    "kept_rules": {"rules": 1},
}
_BEYOND_THE_EXPERT: Recipes = {
    "clone_with_plan": {"clone": 1, "plan": 1},
    "plan_with_clone": {"plan": 3, "clone": 1},
    "plan": {"plan": 1},
}
_WITHOUT_EXPERT: Recipes = {
    "plan": {"plan": 1},
    "bred_rules": {"rules": 1},
    "bred_rules_with_plan": {"rules": 1, "plan": 1},
}
_N_EPISODES = 48
_N_STARTS = 500
_STANDARD_ERRORS = 2.0


@dataclass(frozen=True, eq=False)
class Selection:
    """P candidates, and their `returns` (P, N_MEMBERS, episodes), each from a member that had no hand in them."""

    names: list[str]
    scorers: list[Scorer]
    returns: Returns

    def winner(self) -> int:
        """Where the plan alone clearly beats the teacher's clone, it is the one to beat."""
        returns = self.returns.cautious
        first = self.names.index("plan") if self.is_teacher_beaten else 0
        return surest_gain(returns, first)

    @property
    def is_teacher_beaten(self) -> bool:
        if not {"clone", "plan"} <= set(self.names):
            return False
        return surest_gain(self.returns.cautious[[self.names.index("clone"), self.names.index("plan")]]) == 1


def surest_gain(returns: Floats, first: int = 0) -> int:
    """The candidate whose gain over the `first` has the highest lower bound; the first, if none is positive.

    The error is that of the episodes or, if it is larger, that of the model: members read half of the rows each,
    so their mean has about half of their variance.
    """
    gains = returns - returns[first]
    of_model, of_episodes = gains.mean(axis=2).var(axis=1, ddof=1) / 2, gains.var(axis=(1, 2)) / gains[0].size
    return int(np.argmax(gains.mean(axis=(1, 2)) - _STANDARD_ERRORS * np.sqrt(np.maximum(of_model, of_episodes))))


def try_candidates(
    problem: Problem,
    recipes: Recipes,
    ready: dict[str, Scorer],
    rules: VoteScores,
    simulator: LearnedModel,
    rng: np.random.Generator,
) -> Selection:
    """Each member makes its own `rules` and `plan`, which the opposite member tries beside the parts that are `ready`.

    The candidates average all members' parts.
    """
    demonstrations, log = problem.tables()
    firsts = log.states[np.append(True, ~log.continues()[:-1])]
    starts = np.vstack(
        [rows[rng.integers(len(rows), size=_N_STARTS)] for rows in (firsts, demonstrations.states) if len(rows)]
    )
    planner = (
        FittedValueIteration(simulator, np.vstack([log.states, demonstrations.states]), rng)
        if any("plan" in recipe for recipe in recipes.values())
        else None
    )

    committees, plans, returns = [], [], []
    for member in problem.progress(range(N_MEMBERS), "planning and trying policies"):
        own, opposite = (Rollouts(simulator, number, starts) for number in (member, OPPOSITES[member]))
        kept = keep_best(rules, own, rng)
        committees.append(kept if demonstrations else evolve(kept, own, rng))
        parts: dict[str, Scorer] = {**ready, "rules": committees[-1]}
        if planner:
            plans.append(planner.plan(member, rng))
            parts["plan"] = plans[-1]
        returns.append(opposite.run(_team(recipes, parts, simulator), len(recipes), _N_EPISODES, rng))

    parts = {**ready, "rules": join(committees)}
    if planner:
        parts["plan"] = mean_plan(plans)
    scorers: list[Scorer] = [
        SummedScores(tuple(parts[name] for name in recipe), np.array(list(recipe.values()), dtype=float))
        for recipe in recipes.values()
    ]
    return Selection(list(recipes), scorers, Returns(*np.stack(returns, axis=2)))


def recipes_for(has_expert: bool, is_hopeful: bool) -> Recipes:
    """A hope is reason enough to settle what the demonstrations leave open, but not to overrule them."""
    if not has_expert:
        return _WITHOUT_EXPERT
    return _LIKE_THE_EXPERT if is_hopeful else _LIKE_THE_EXPERT | _BEYOND_THE_EXPERT


def _team(recipes: Recipes, parts: dict[str, Scorer], simulator: LearnedModel) -> Team:
    """Each part is called once a step, on the rows of all the candidates that use it."""
    table = np.array([[recipe.get(name, 0.0) for recipe in recipes.values()] for name in parts])

    def team(numbers: Ints, states: Floats) -> Floats:
        scores = np.zeros((len(states), simulator.schema.n_actions))
        for part, weights in zip(parts.values(), table[:, numbers], strict=True):
            if (used := weights > 0).any():
                scores[used] += weights[used, None] * part(states[used])
        return scores

    return team
