"""One log of a task whose outcomes take time, and what is measured on it."""

import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

import rled
from rled.arrays import Bools, Floats
from rled.streams import stream
from scripts.resuming import Row
from scripts.times.finished import finished_log
from scripts.times.tasks import COLUMNS, TASKS, Task

_N_ROWS, _N_STATES = 3000, 20_000
_PLAINLY: dict[str, Any] = {"other_columns": "before", "quiet": True, "jobs": 1}
_OF_TIME = ("duration", "event", "events", "within", "measure", "as_of", "time", "per", "unit", "reward")


@dataclass(frozen=True)
class Trial:
    """Every third task has no effect."""

    kind: str
    index: int
    seed: int
    rscript: str = "Rscript"

    @cached_property
    def task(self) -> Task:
        return TASKS[self.kind](stream(self.seed, "task", self.index), self.index % 3 == 2)

    @cached_property
    def states(self) -> Floats:
        return self.task.states(_N_STATES, stream(self.seed, "states"))

    @cached_property
    def export(self) -> dict[str, Any]:
        return self.task.export(_N_ROWS, stream(self.seed, self.kind, self.index)) | _PLAINLY

    def intervals(self) -> list[Row]:
        """For a rule against one action, and for the policy that is learned, by its own report."""
        task, states = self.task, self.states
        rule = rled.evaluate(lambda rows: np.where(rows["x0"] > 0, "b", "a"), against=rled.always("a"), **self.export)
        of_rule, of_first = (task.value(states, chances) for chances in (1.0 * (states[:, 0] > 0), 0 * states[:, 0]))
        policy = rled.fit(**self.export)
        later = task.export(_N_ROWS, stream(self.seed, "later", self.index))
        learned = rled.evaluate(policy, **later, **_PLAINLY)
        of_policy = task.value(states, 1.0 * self._takes_second(policy))
        return [
            _judged("rule", rule, of_rule, of_first),
            _judged("learned", learned, of_policy, task.value(states, task.habits(states))),
        ]

    def rivals(self) -> list[Row]:
        """Beside grf, and beside rled on the same log as if it were complete."""
        rows = []
        for name, export in ("rled", self.export), ("as if complete", self._as_if_complete()):
            started = time.process_time()
            gain = rled.evaluate(rled.always("b"), against=rled.always("a"), **export).gain
            middle = time.process_time()
            policy = rled.fit(**export)
            seconds = {"seconds_to_evaluate": middle - started, "seconds_to_fit": time.process_time() - middle}
            rows.append(self._rival(name, gain.ci_low, gain.ci_high, self._takes_second(policy)) | seconds)
        effect, error, *effects = self._by_forest()
        margin = ndtri(0.95) * error
        return [*rows, self._rival("grf", effect - margin, effect + margin, np.array(effects) > 0)]

    def questions(self) -> list[Row]:
        kind, log = finished_log(self.index, stream(self.seed, "finished", self.index))
        step = {"step": "date"} if "episode" in log else {}
        asked = {each.code for each in rled.inspect(log=log, **step, **_PLAINLY).questions}
        return [{"method": kind, "asked": 1.0 * bool(asked & {"unfinished", "per"})}]

    def _as_if_complete(self) -> dict[str, Any]:
        plain = {key: value for key, value in self.export.items() if key not in _OF_TIME}
        return plain | {"reward": "watched", "ignore": "ended", "complete": True, "log": self._capped_log()}

    def _capped_log(self) -> pd.DataFrame:
        return self.export["log"].assign(watched=lambda log: log.watched.clip(upper=self.export["within"]))

    def _takes_second(self, policy: Any) -> Bools:
        return np.asarray(policy.predict(pd.DataFrame(self.states, columns=COLUMNS))) == "b"

    def _rival(self, name: str, low: float, high: float, takes_second: Bools) -> Row:
        """The loss is 0 for the best policy, and 1 for a random one."""
        effects = np.diff(self.task.values(self.states))[:, 0]
        regret = np.abs(effects) @ (takes_second != (effects > 0))
        loss = np.nan if self.task.is_null else 2 * regret / np.abs(effects).sum()
        return {
            "method": name,
            "gain_covered": 1.0 * (low <= effects.mean() <= high),
            "width": high - low,
            "loss": loss,
        }

    def _by_forest(self) -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            log, states, out = (Path(folder, name) for name in ("log.csv", "states.csv", "out.csv"))
            self.export["log"].to_csv(log, index=False)
            pd.DataFrame(self.states, columns=COLUMNS).to_csv(states, index=False)
            script = Path(__file__).with_name("forest.R")
            subprocess.run(
                [self.rscript, script, log, states, str(self.export["within"]), out], check=True, capture_output=True
            )
            return pd.read_csv(out).value.tolist()


def _judged(name: str, result: Any, value: float, of_rival: float) -> Row:
    gain, is_better = value - of_rival, 1.0 * (result.verdict == "better")
    return {
        "method": name,
        "value_covered": 1.0 * (result.ci_low <= value <= result.ci_high),
        "gain_covered": 1.0 * (result.gain.ci_low - 1e-9 <= gain <= result.gain.ci_high + 1e-9),
        "false_better": is_better if gain <= 1e-9 else np.nan,
        "true_better": is_better if gain > 1e-9 else np.nan,
        "error": result.gain.estimate - gain,
        "width": result.gain.ci_high - result.gain.ci_low,
    }
