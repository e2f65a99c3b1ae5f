import io
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from rled import run
from rled.envs.finite.npz import NAMES, NUMBERS, NpzFile
from rled.experiment.tasks import Dataset, FiniteTask
from rled.plugin import RledError

# Waiting pays 1 and stays. Working pays 0 and, half the time, reaches a state that pays 3 for ever.
P = np.array([[[1, 0], [0.5, 0.5]], [[0, 1], [0, 1]]])
DENSE = {"transitions": P, "rewards": np.array([[1, 0], [3, 3]])}
SPARSE = {"transition_indices": np.argwhere(P), "transition_probabilities": P[P > 0], "rewards": DENSE["rewards"]}
EXTRAS = {
    "start": [1, 0],
    "terminal": [False, False],
    "states": [[0, 5], [1, 7]],
    "state_names": ["skilled", "pay"],
    "action_names": ["wait", "work"],
    "features": [0, 1],
    "feature_names": ["skill"],
    "behaviour": [[0.9, 0.1], [0.5, 0.5]],
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("npz") / "my mdp, é.npz"


def build(path, arrays, gamma=0.9):
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    return NpzFile(str(path), gamma).build(None)


@pytest.mark.parametrize("arrays", [DENSE, SPARSE, DENSE | EXTRAS])
def test_dense_and_sparse_files_give_the_values_of_the_closed_form(path, arrays):
    np.testing.assert_allclose(FiniteTask(build(path, arrays), 0, 0).solution.values, [0.45 * 30 / 0.55, 30])


def test_an_entry_that_is_listed_twice_is_added_up(path):
    twice = {"transition_indices": np.argwhere(P).repeat(2, axis=0), "transition_probabilities": P[P > 0].repeat(2) / 2}
    np.testing.assert_array_equal(build(path, SPARSE | twice).dynamics.transitions.toarray(), P.reshape(4, 2))


def test_rewards_may_depend_on_the_state_alone_or_on_the_next_state_too(path):
    np.testing.assert_array_equal(build(path, SPARSE | {"rewards": [1, 3]}).rewards, [[1, 1], [3, 3]])
    mdp = build(path, DENSE | {"rewards": np.broadcast_to([0, 4], (2, 2, 2))})
    np.testing.assert_array_equal(mdp.rewards, [[0, 2], [4, 4]])
    log = FiniteTask(mdp, 0, 0).problem(Dataset(), 0).transitions
    np.testing.assert_array_equal(log.rewards, 4 * log.next_states[:, 0])


def test_gamma_may_be_1_only_where_every_policy_ends(path):
    ending = DENSE | {"terminal": [0, 1]}
    with pytest.raises(RledError, match="from state 0 a policy can go on for ever"):
        build(path, ending, gamma=1)
    mdp = build(path, ending | {"transitions": [[[0.75, 0.25], [0.5, 0.5]], [[0, 0], [0, 0]]]}, gamma=1)
    np.testing.assert_allclose(FiniteTask(mdp, 0, 0).solution.values, [4, 0])


def test_a_run_uses_the_file_and_notices_when_it_changes(path, tmp_path):
    overrides = ["env=npz", f"env.path={path}", "algo=lpal", "dataset.behaviour=own", "n_datasets=1", "n_jobs=1"]
    losses = []
    for rewards in [[1, 0], [3, 3]], [[3, 3], [0, 0]]:  # LPAL seeks skill, whether or not that pays
        build(path, DENSE | EXTRAS | {"rewards": rewards})
        assert run.main([*overrides, f"out={tmp_path}"]) == 0
        losses += pd.read_csv(tmp_path / "summary.csv")["loss"].tolist()
    assert losses == pytest.approx([0, 1 - 0.01 / 0.505], abs=1e-5)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (DENSE | {"transitions": P * 0.9}, "state 0, action 0 sum to 0.9"),
        (DENSE | {"transitions": 2 * P - 0.5}, "not between 0 and 1"),
        (DENSE | {"transitions": P[0]}, r"shape \(S, A, S\)"),
        (DENSE | {"transitions": P * np.nan}, "transitions holds a missing"),
        (DENSE | {"transitions": P + 0j}, "real numbers"),
        (DENSE | {"transitions": None}, "either transitions"),
        (DENSE | SPARSE, "either transitions"),
        (DENSE | {"rewards": None}, "no array named rewards"),
        (DENSE | {"rewards": np.ones((2, 3))}, r"rewards must have the shape \(2, 2\)"),
        (DENSE | {"rewards": [np.inf, 0]}, "rewards holds a missing or infinite"),
        (DENSE | {"rewards": [1e308, 0]}, "rewards must lie"),
        (DENSE | {"rewards": np.array([{}, 1], dtype=object)}, "pickled"),
        (DENSE | {"reward": [0, 1]}, "did you mean 'rewards'"),
        (DENSE | {"gamma": 0.9}, "env.gamma"),
        (DENSE | {"start": [0.5, 0.6]}, "sum to 1"),
        (DENSE | {"start": [0, 1], "terminal": [0, 1]}, "chance to a terminal state"),
        (DENSE | {"terminal": [1, 1]}, "false for at least one"),
        (DENSE | {"states": [4, 4]}, "same row twice"),
        (DENSE | {"features": [0, 2]}, "between -1 and 1"),
        (DENSE | {"behaviour": np.ones((2, 2))}, "behaviour in state 0"),
        (DENSE | {"action_names": ["go", "go"]}, "same name twice"),
        (SPARSE | {"transition_indices": np.argwhere(P) + 1}, "row 1 of transition_indices"),
        (SPARSE | {"transition_indices": np.argwhere(P) * 1.0}, "three integers"),
        (SPARSE | {"transition_indices": np.argwhere(P) * 10**12, "rewards": [0, 1]}, "pass the limit"),
    ],
)
def test_a_fault_is_named_with_its_file(path, arrays, message):
    with pytest.raises(RledError, match=message) as caught:
        build(path, arrays)
    assert path.name in str(caught.value)


def assert_solved_or_refused(path):
    """Any other exception or any warning fails, and so does taking more than 20 MB for such a small file."""
    tracemalloc.start()
    try:
        with suppress(RledError):
            task = FiniteTask(NpzFile(str(path), 0.9).build(None), 0, 0)
            assert np.isfinite(task.solution.values).all()
            assert len(task.problem(Dataset(1, 2, 0.0, 1, 2), 0).transitions)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def sound_files(path):
    """Solving once here keeps the compiler's memory out of the measurement."""
    files = []
    for arrays in DENSE | EXTRAS, SPARSE | EXTRAS:
        FiniteTask(build(path, arrays), 0, 0).problem(Dataset(), 0)
        files.append(path.read_bytes())
    return files


shapes = st.sampled_from([(), (0,), (1,), (2,), (5,), (2, 0), (2, 2), (5, 3), (2, 2, 2), (2, 1, 2), (1, 1, 1, 1)])
any_array = hnp.arrays(hnp.scalar_dtypes() | hnp.unicode_string_dtypes(max_len=3), shapes)
edits = st.lists(st.tuples(st.integers(0, 10**4), st.binary(min_size=1, max_size=4)), min_size=1, max_size=3)


def edited(data, changes):
    data = bytearray(data)
    for position, replacement in changes:
        data[position % len(data) : position % len(data) + len(replacement)] = replacement
    return bytes(data)


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(st.sampled_from([DENSE, SPARSE]), st.sampled_from(NUMBERS + NAMES), any_array)
def test_fuzz_any_array_under_any_name(path, sound_files, arrays, name, array):
    np.savez(path, **arrays | {name: array})
    assert_solved_or_refused(path)


@settings(max_examples=100)
@given(st.integers(0, 1), edits, st.booleans())
def test_fuzz_damaged_bytes_in_the_archive_or_under_a_sound_checksum(path, sound_files, which, changes, is_inside):
    path.write_bytes(edited(sound_files[which], changes))
    if is_inside:
        with zipfile.ZipFile(io.BytesIO(sound_files[which])) as sound, zipfile.ZipFile(path, "w") as damaged:
            for number, name in enumerate(sound.namelist()):
                damaged.writestr(name, edited(sound.read(name), changes if number == changes[0][0] % 10 else []))
    assert_solved_or_refused(path)
