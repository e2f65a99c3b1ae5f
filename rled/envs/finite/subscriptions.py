"""A made-up subscription business, the example of the tutorial. Each step is one customer's month."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from rled.data.schema import Column, Schema
from rled.envs.finite.everyday.tabulation import Everyday, Outcomes, State
from rled.mdp.model import FiniteMDP
from rled.settings import Discount

PLANS = ("basic", "plus", "pro", "cancelled")
FEES = (10, 20, 35)
ACTIONS = ("wait", "email", "call", "discount", "upsell")
COSTS = {"wait": 0, "email": 1, "call": 8, "discount": 0, "upsell": 2}
MOST_LOGINS, MOST_TICKETS = 4, 2
CANCELLED = (PLANS.index("cancelled"), 0, 0)


@dataclass(frozen=True)
class Subscriptions(Everyday):
    """The reward is the month's fee less the action's cost. Idle customers and those with open tickets cancel.

    The teacher is a scripted account manager who is good but not the best. The log comes from staff who mostly wait.
    """

    gamma: Discount = 0.99

    n_envs = 1
    n_datasets = 40

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        schema = Schema((Column("plan", PLANS), Column("weekly_logins"), Column("open_tickets")), ACTIONS)
        customers = list(itertools.product(range(len(FEES)), range(MOST_LOGINS + 1), range(MOST_TICKETS + 1)))
        states = [*customers, CANCELLED]
        return replace(
            self.tabulate(schema, states, _month, ends=lambda state: state == CANCELLED),
            teacher=np.eye(len(ACTIONS))[[ACTIONS.index(_manager(*state)) for state in states]],
            behaviour=np.array([_staff(tickets) for _, _, tickets in states]),
        )


def _month(state: State, number: int) -> Outcomes:
    if state == CANCELLED:
        return [(1.0, state, 0.0)]
    (plan, logins, tickets), action = state, ACTIONS[number]
    reward = FEES[plan] * (0.6 if action == "discount" else 1) - COSTS[action]
    cancels = (0.16, 0.08, 0.03, 0.015, 0.01)[logins] + 0.06 * tickets
    cancels *= {"discount": 0.3, "upsell": 1.2 if logins >= 3 else 2}.get(action, 1)
    upgrades = 0.12 * (logins - 1) if action == "upsell" and logins > 1 and not tickets and plan + 1 < len(FEES) else 0
    more, fewer = {"email": (0.4, 0.12), "call": (0.25, 0.15)}.get(action, (0.1, 0.25))
    if action == "email" and logins >= 3:  # keen customers find it a nuisance
        more, fewer = 0.05, 0.35
    by_logins = [(more, min(logins + 1, MOST_LOGINS)), (fewer, max(logins - 1, 0)), (1 - more - fewer, logins)]
    by_tickets = [(0.12, min(tickets + 1, MOST_TICKETS)), (0.15, max(tickets - 1, 0)), (0.73, tickets)]
    if action == "call":
        by_tickets = [(0.9, 0), (0.1, tickets)]
    outcomes: list[tuple[float, State, float]] = [(cancels, CANCELLED, reward)]
    for parts in itertools.product([(upgrades, plan + 1), (1 - upgrades, plan)], by_logins, by_tickets):
        if chance := (1 - cancels) * math.prod(part[0] for part in parts):
            outcomes.append((chance, tuple(part[1] for part in parts), reward))
    return outcomes


def _manager(plan: int, logins: int, tickets: int) -> str:
    if tickets:
        return "call"
    if logins <= 1:
        return "email" if logins else "discount"
    return "upsell" if logins == MOST_LOGINS and plan + 1 < len(FEES) else "wait"


def _staff(tickets: int) -> list[float]:
    return [0.35, 0.15, 0.3, 0.1, 0.1] if tickets else [0.45, 0.2, 0.1, 0.1, 0.15]
