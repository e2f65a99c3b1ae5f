import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from rled.algos.residual.embeddings import LowRank, SameCell
from rled.features.bases import indicators

RIDGES = st.sampled_from([1e-5, 1e-2, 1.0])


def assert_is_the_dense_formula(embedding, kernel, ridge):
    identity = np.eye(len(kernel))
    dense = np.linalg.solve(kernel + ridge * len(kernel) * identity, kernel)
    np.testing.assert_allclose(np.column_stack([embedding.apply(unit) for unit in identity]), dense, atol=1e-9)
    np.testing.assert_allclose(np.column_stack([embedding.adjoint(unit) for unit in identity]), dense.T, atol=1e-9)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40), RIDGES)
def test_the_canonical_kernel_gives_the_dense_formula(cells, ridge):
    cells = np.array(cells)
    kernel = np.equal.outer(cells, cells).astype(float)
    assert_is_the_dense_formula(SameCell(cells, ridge), kernel, ridge)
    assert_is_the_dense_formula(LowRank(indicators(cells, 10), ridge), kernel, ridge)


@given(st.integers(0, 10_000), st.integers(1, 40), RIDGES)
def test_a_low_rank_kernel_gives_the_dense_formula(seed, n_rows, ridge):
    features = sparse.random_array((n_rows, 12), density=0.3, format="csr", rng=seed)
    assert_is_the_dense_formula(LowRank(features, ridge), (features @ features.T).toarray(), ridge)


@pytest.mark.parametrize("embed", [SameCell, lambda cells, ridge: LowRank(indicators(cells, 625), ridge)])
def test_no_matrix_has_a_row_and_a_column_for_each_sample(embed):
    cells = np.arange(20_000) % 625
    tracemalloc.start()
    means = embed(cells, 0.0).apply(cells.astype(float))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_allclose(means, cells, rtol=1e-6)
    assert peak < len(cells) ** 2 / 10
