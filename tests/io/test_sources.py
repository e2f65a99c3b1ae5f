"""Every kind of source gives the same transitions."""

import io
import sys

import gymnasium
import minari
import numpy as np
import pandas as pd
import pytest
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from rled import RledError
from tests.tables import SHOP, SHOP_TRANSITIONS, read, rows_of

FRAME = pd.read_csv(io.StringIO(SHOP))


@pytest.mark.parametrize(
    "source",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype({"action": "category", "terminated": bool}),
        FRAME.set_index(["episode", "step"]),
        FRAME.assign(step=pd.to_timedelta(FRAME.step, "h")),
        FRAME.to_dict("list"),
        FRAME.to_dict("records"),
        FRAME.to_records(index=False),
    ],
    ids=["frame", "nullable", "categories", "index", "durations", "columns", "records", "structured array"],
)
def test_objects_in_memory(source):
    assert rows_of(read(source)) == SHOP_TRANSITIONS


def test_an_array_takes_its_columns_by_number():
    experience = read(np.array([[0, 7, 1.5, 1], [1, 9, 0, 0]]), state=np.int64(0), action=1, reward=2, next_state=3)
    assert rows_of(experience) == [([0], 7, 1.5, [1], False), ([1], 9, 0, [0], False)]


def test_arrays_with_a_row_for_each_state(tmp_path):
    states = np.arange(6.0).reshape(3, 2)
    arrays = {"observations": states, "actions": [0, 1, 0], "rewards": [1, 2, 3], "next_observations": states + 2}
    np.savez(tmp_path / "log.npz", **arrays)
    for source in (arrays, tmp_path / "log.npz"):
        assert rows_of(read(source))[1] == ([2, 3], 1, 2, [4, 5], False)


def test_parquet(tmp_path):
    FRAME.to_parquet(tmp_path / "log.parquet")
    assert rows_of(read(tmp_path / "log.parquet")) == SHOP_TRANSITIONS


def test_a_workbook_gives_the_sheet_that_holds_a_table(tmp_path):
    path = tmp_path / "log.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["made up"]}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="March", index=False, startrow=2, startcol=1)
    assert rows_of(read(path)) == SHOP_TRANSITIONS
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME[:3].to_excel(book, sheet_name="April", index=False)
    with pytest.raises(RledError, match="'March', 'April'; name one"):
        read(path)
    assert rows_of(read(f"{path}#april")) == SHOP_TRANSITIONS[:3]


def minari_data_set(folder, n_observations, n_episodes=1):
    spaces = {"observation_space": gymnasium.spaces.Box(0, 9, (2,)), "action_space": gymnasium.spaces.Discrete(2)}
    episode = EpisodeBuffer(
        observations=np.arange(2.0 * n_observations, dtype=np.float32).reshape(-1, 2),
        actions=np.array([0, 1]),
        rewards=[1.0, 2.0],
        terminations=[False, False],
        truncations=[False, True],
    )
    MinariStorage.new(folder / "data", **spaces).update_episodes([episode] * n_episodes)
    return folder


def test_minari_keeps_the_final_observation(tmp_path):
    rows = rows_of(read(minari_data_set(tmp_path, 3)))
    assert rows == [([0, 1], 0, 1, [2, 3], False), ([2, 3], 1, 2, [4, 5], False)]


def test_a_filtered_minari_data_set_gives_its_own_episodes_alone(tmp_path):
    storage = MinariStorage.read(minari_data_set(tmp_path, 3, n_episodes=3) / "data")
    storage.update_metadata({"dataset_id": "shop-v0", "minari_version": minari.__version__})
    assert len(read(minari.MinariDataset(storage).filter_episodes(lambda episode: episode.id == 1)).log) == 2


def test_minari_with_too_few_observations(tmp_path):
    with pytest.raises(RledError, match="2 actions need 3 observations"):
        read(minari_data_set(tmp_path, 2))


@pytest.mark.parametrize(("module", "name", "extra"), [("openpyxl", "a.xlsx", "excel")])
def test_a_missing_extra_says_how_to_install_it(monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(RledError, match=rf"pip install '.\[{extra}\]'"):
        read(name)
