"""The tasks and tables on which the default learner is measured."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rled.envs.finite import everyday

TEACHERS = ("flawless", "slipping", "short_sighted", "biased", "useless")
CANDIDATES = ("effects", "fitted_q")
_LADDER = ("log alone", *TEACHERS)
_RIVALS = ("guided", "log alone", "plain boosted Q", "clone")


@dataclass(frozen=True)
class Case:
    """The `shown` and `logged` tables, each as episodes, their most steps, and the chance of a random action."""

    family: str
    env: str
    index: int
    shown: tuple[int, int, float]
    logged: tuple[int, int, float | None]
    learners: tuple[str, ...]
    settings: dict[str, Any] = field(default_factory=dict)


def cases(count: int) -> Iterator[Case]:
    """`count` tasks of each family of tables, and fewer of the others."""
    for family in (_several_decisions, _ladders, _others):
        yield from family(count)


def _several_decisions(count: int) -> Iterator[Case]:
    for i in range(count):
        decisions = (4, 8, 0, 6, 12, 0)[i % 6]
        families: dict[str, tuple[str, dict[str, Any]]] = {
            "one level": ("table", {"decisions": decisions, "effect": (0.3, 0.6, 1.0)[i % 3], "actions": 2 + i % 4}),
            "coupled": ("coupled", {"decisions": decisions, "reward": "normal"}),
            "wide and noisy": ("coupled", {"decisions": decisions, "reward": "normal", "columns": 60, "noise": 2.0}),
            "late reward": ("coupled", {"decisions": decisions or 8, "reward": "delayed"}),
        }
        for number, (family, (env, settings)) in enumerate(families.items()):
            steps, rows = settings["decisions"] or 25, (5000, 10_000)[i % 2]
            learners = (*_RIVALS, *CANDIDATES, *(("20 useless columns",) if number < 2 else ()))
            logged = (rows // steps, steps, None)
            yield Case(family, env, number * count + i, (6, steps, 0), logged, learners, settings | {"episodes": 400})


def _ladders(count: int) -> Iterator[Case]:
    for environment in everyday.HELD_OUT:
        env = environment.__name__.lower()
        for i in range(max(count // 2, 1)):
            yield Case("ladder, finite, 1,000 rows", env, i, (10, 10, 0), (100, 10, 1), _LADDER)
        yield Case("ladder, finite, 10,000 rows", env, 0, (10, 10, 0), (1000, 10, 1), _LADDER)
    for i in range(count):
        env, steps = (("table", 1), ("coupled", 6), ("table", 5))[i % 3]
        settings = {"decisions": steps, "episodes": 400, "effect": 0.6, "actions": 2 + i % 3, "columns": 12}
        for rows in (1000, 8000):
            shown, logged = (100 // steps, steps, 0), (rows // steps, steps, None)
            yield Case(f"ladder, tables, {rows:,} rows", env, i, shown, logged, _LADDER, settings)


def _others(count: int) -> Iterator[Case]:
    for i in range(max(count // 3, 1)):
        for env, logged in ("cartpole", (220, 100, 1)), ("acrobot", (10, 500, 1)), ("mountaincar", (25, 200, 1)):
            yield Case("control", env, i, (5, 8, 0.2), logged, ("guided", "clone"), {"episodes": 10})
        for env in ("garnet", "highway"):
            yield Case("the paper's", env, i, (5, 50, 0), (300, 5, 1), ("guided", "clone"))
        yield Case("finite", "driving", i, (5, 10, 0.2), (100, 10, 1), ("guided", "log alone"))
        yield Case("finite", "sepsis", i, (0, 1, 0), (10_000, 500, None), ("guided",))
        yield Case("stories", "subscriptions", i, (5, 24, 0), (1000, 24, None), _RIVALS)
        yield Case("stories", "campaign", i, (40, 1, 0), (8000, 1, None), _RIVALS)
        yield Case("stories", "retention", i, (8, 12, 0), (1200, 12, None), _RIVALS, {"episodes": 2000})
        yield Case("stories", "maintenance", i, (4, 52, 0), (200, 52, None), _RIVALS, {"episodes": 300})
