"""The learners' common frame: set up the game, play it, and turn the outcome into a policy."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from rled.algos.apprenticeship.findings import findings
from rled.algos.apprenticeship.game import Game, Outcome, counted_game, known_game
from rled.algos.apprenticeship.guarantees import FailureChance
from rled.algos.base import Algorithm, Fit, Need, Problem, Progress, given
from rled.arrays import Floats
from rled.data.index import StateIndex
from rled.data.schema import Schema
from rled.errors import RledError
from rled.mdp.feature_model import FeatureModel
from rled.policies.chosen import ChosenActions
from rled.policies.kinds import MixedPolicy, Policy, StochasticPolicy
from rled.policies.scorers import TableScores
from rled.settings import Count
from rled.streams import draw_seed


@dataclass(frozen=True)
class Apprentice(Algorithm):
    """Learns from reward features, never from a reward. Its guarantee holds with the chance 1 − `delta`."""

    complete_tails: bool = True
    delta: FailureChance = 0.05

    needs = Need.DEMONSTRATIONS | Need.DYNAMICS | Need.REWARD_FEATURES

    @abstractmethod
    def play(self, model: FeatureModel, expert: Floats, progress: Progress) -> Outcome:
        """Find a policy, given the expert's feature expectations (k,)."""

    def game(self, problem: Problem, seed: int) -> Game:
        return known_game(problem, self.complete_tails)

    def check(self, schema: Schema) -> None:
        if not schema.finite:
            raise RledError(
                "learning from reward features takes a table over states, and these are continuous or hardly ever "
                "recur; round the state columns or use fewer of them, or choose another learner"
            )

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        seed = draw_seed(rng)
        game = self.game(problem, seed)
        outcome = self.play(game.model, game.expert.expectations, problem.progress)
        diagnostics, warnings = findings(game, outcome, given(problem.reward_features).names, self.delta)
        return Fit(_policy(game, outcome, problem.schema, seed), diagnostics, tuple(warnings))


@dataclass(frozen=True)
class EstimatingApprentice(Apprentice):
    """Plays on the true dynamics if it is given them, and else on a pessimistic model counted from the tables.

    A pair is known once it was seen `min_count` times. Without `use_log`, only the demonstrations are counted.
    """

    min_count: Count = 1
    use_log: bool = True

    needs = Need.DEMONSTRATIONS | Need.REWARD_FEATURES
    uses = Need.TRANSITIONS | Need.DYNAMICS

    def game(self, problem: Problem, seed: int) -> Game:
        if problem.dynamics is not None:
            return super().game(problem, seed)
        return counted_game(problem, self.complete_tails, self.min_count, self.use_log, seed)


def _policy(game: Game, outcome: Outcome, schema: Schema, tie_seed: int) -> Policy:
    index = StateIndex.of(game.model.states[game.planned])
    stationary = StochasticPolicy(TableScores(index, outcome.stationary[game.planned], game.fallback), tie_seed)
    if not outcome.components:
        return stationary
    probabilities, tables = zip(*outcome.components, strict=True)
    scorers = [ChosenActions(schema, index, actions[game.planned], game.fallback) for actions in tables]
    components = tuple(StochasticPolicy(scorer, tie_seed) for scorer in scorers)
    return MixedPolicy(components, np.array(probabilities) / sum(probabilities), stationary)
