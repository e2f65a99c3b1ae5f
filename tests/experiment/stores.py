"""Stores with losses that a test chooses."""

import numpy as np
from msgspec import structs

from rled.experiment.records import Batch, Label, Request, Results, Run
from rled.experiment.store import Store


def label(**changes):
    return structs.replace(Label("garnet", "residual1", "", 0, 5, 50, 300, 5, 0.0), **changes)


def add_run(out, losses, code="code", grid=None, figures=None, configs=None):
    """`losses` has for each label a table with a row for each MDP and a column for each data set."""
    store, requests, results = Store(out), [], []
    for (setting, table), config in zip(losses.items(), configs or [{}] * len(losses), strict=True):
        key, table = f"{code} {setting}", np.array(table)
        indices = np.indices(table.shape).reshape(2, -1).tolist()
        requests.append(Request(key, setting, *table.shape, config, [grid] if grid else []))
        results.append(Results(key, setting, *indices, table.ravel().tolist(), [0.0] * table.size))
    store.add(Run(len(store.runs()) + 1, "", None, code, {}, requests, figures or {}))
    store.add(Batch(results))
