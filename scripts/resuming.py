"""Long measurements that resume where they stopped."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from rled.files import write_text

Row = dict[str, Any]


def measured(
    path: Path, keys: Sequence[str], trials: Mapping[tuple[Any, ...], Callable[[], list[Row]]], n_jobs: int
) -> pd.DataFrame:
    """The rows of all `trials`. Each adds its own to the file, unless that has rows with its values of the `keys`."""
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    done = {tuple(row[key] for key in keys) for row in rows}
    jobs = [delayed(trial)() for values, trial in trials.items() if values not in done]
    for new in Parallel(n_jobs, return_as="generator")(jobs):
        rows += new
        write_text(path, pd.DataFrame(rows).to_csv(index=False, float_format="%.5g"))
    return pd.DataFrame(rows)
