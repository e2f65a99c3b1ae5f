"""Local Minari data sets."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rled.errors import RledError, missing_extra
from rled.io.sources.frames import from_arrays
from rled.io.sources.header import Wanted
from rled.io.table import Table, check_size


def find_minari(name: str) -> Path | None:
    """The data folder of a data set, given as its folder or as its id in Minari's own store."""
    store = Path(os.environ.get("MINARI_DATASETS_PATH") or os.path.expanduser("~/.minari/datasets"))  # noqa: PTH111
    folders = (Path(name), Path(name, "data"), store / name / "data")
    return next((folder for folder in folders if os.path.isfile(folder / "metadata.json")), None)  # noqa: PTH113


def read_minari(source: str, folder: Path, wanted: Wanted, subset: Iterable[int] | None = None) -> Table:
    """`subset` numbers the episodes of a data set that was split or filtered."""
    try:
        from minari.dataset.minari_storage import MinariStorage
    except ImportError as error:
        raise missing_extra(f"reading {source}", "minari") from error
    try:
        metadata = json.loads((folder / "metadata.json").read_bytes())
        # Without these two, Minari would import and run the environment that the file names.
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise RledError(f"{source} does not record its observation and action spaces")
        check_size(source, metadata.get("total_steps", 0), 1)
        storage = MinariStorage.read(folder)
        numbers = range(storage.total_episodes) if subset is None else subset
        episodes = [_columns(source, episode) for episode in _episodes(storage, numbers)]
        if not episodes:
            raise RledError(f"{source} is empty")
        arrays = {name: np.concatenate([each[name] for each in episodes]) for name in episodes[0]}
        return from_arrays(source, arrays, wanted)
    except RledError:
        raise
    except Exception as error:  # Minari passes on whatever its storage back ends raise
        raise RledError(f"{source} cannot be read as a Minari data set ({type(error).__name__}: {error})") from None


def _episodes(storage: Any, numbers: Iterable[int]) -> Iterator[Mapping[str, Any]]:
    """Minari's own reader of Arrow files takes a batch of rows for an episode, and so cuts long ones."""
    if storage.FORMAT == "hdf5":
        yield from storage.get_episodes(numbers)
        return
    from minari.dataset._storages.arrow_storage import _decode_space
    from pyarrow import dataset

    for number in numbers:
        files = dataset.dataset(
            storage.data_path / str(number), format=storage.FORMAT, ignore_prefixes=["_", ".", "metadata"]
        )
        (rows,) = files.to_table().combine_chunks().to_batches()
        yield {name: np.asarray(rows[name])[:-1] for name in ("rewards", "terminations", "truncations")} | {
            "id": number,
            "observations": _decode_space(storage.observation_space, rows["observations"]),
            "actions": _decode_space(storage.action_space, rows["actions"][:-1]),
        }


def _columns(source: str, episode: Mapping[str, Any]) -> dict[str, Any]:
    actions = episode["actions"]
    if isinstance(actions, Mapping | tuple) or np.size(actions) != len(actions):
        raise RledError(f"{source} has actions with several parts; rled needs one discrete action")
    columns = {
        "episode": np.full(len(actions), episode["id"]),
        "step": np.arange(len(actions)),
        "action": np.ravel(actions),
        "reward": episode["rewards"],
        "terminated": episode["terminations"],
        "truncated": episode["truncations"],
    }
    for name, observations in _parts("observation", episode["observations"]):
        if len(observations) != len(actions) + 1:
            raise RledError(
                f"{source}, episode {episode['id']}: {len(actions)} actions need {len(actions) + 1} observations, "
                f"not {len(observations)}"
            )
        columns[name], columns[f"next_{name}"] = observations[:-1], observations[1:]
    return columns


def _parts(name: str, observations: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(observations, Mapping | tuple):
        for key, part in sorted(observations.items()) if isinstance(observations, Mapping) else enumerate(observations):
            yield from _parts(f"{name}_{key}", part)
    else:
        yield name, np.asarray(observations)
