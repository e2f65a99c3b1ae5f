"""A test of whether two rows of one group are more alike than any two.

With u and v two residuals, summed within each independent unit c of a group g, the statistic is

    Σ_g Σ_{c≠c′ in g} u_c·v_c′,

whose mean is 0 if the groups share nothing. The values of a number such as age share whatever a smooth model misses,
and yet they are no groups. So there rows must also be clearly more alike than those of two neighbouring values.
"""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from rled.arrays import Floats, Ints

FEWEST_GROUPS = 20
_MOST_EVIDENCE = 8.0  # of one group, in variances, so that one step or one odd group proves nothing
_NEIGHBOURS_LIKENESS = 0.8  # the correlation between neighbouring values' levels above which they count as smooth


def groups_in(values: Floats) -> Ints | None:
    """Each row's rank (N,) among the `values` that recur, or -1, if there are many of those. NaN is no value."""
    ordered = np.sort(values)
    recurring = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if len(recurring) < FEWEST_GROUPS:
        return None
    ranks = np.searchsorted(recurring, values).clip(max=len(recurring) - 1)
    return np.where(recurring[ranks] == values, ranks, -1)


def likeness_p_values(groups: Ints, units: Ints, first: Floats, second: Floats, is_number: bool) -> Floats:
    """The p-values (K,) that a unit's `first` (N, K) goes with the `second` (N, K) of the others in its group.

    A link of either sign counts. Rows whose number in `groups` (N,) is -1 are in none.
    """
    rows = np.flatnonzero(groups >= 0)
    width = units.max() + 1
    cells, cell_of_row = np.unique(groups[rows] * width + units[rows], return_inverse=True)
    by_cell = sparse.csr_array((np.ones(len(rows)), (cell_of_row, rows)), (len(cells), len(groups)))
    by_group = sparse.csr_array((np.ones(len(cells)), (cells // width, np.arange(len(cells)))))
    by_group = by_group[by_group.sum(axis=1) > 1]
    if by_group.shape[0] < 2:
        return np.ones(first.shape[1])
    u, v = (by_cell @ (each / np.abs(each).max(axis=0).clip(1e-300)) for each in (first, second))
    u_sums, v_sums, u_squares, v_squares, products = (by_group @ each for each in (u, v, u * u, v * v, u * v))
    within = u_sums * v_sums - products
    variances = (u_squares * v_squares + products**2 - 2 * (by_group @ (u * v) ** 2)).clip(0)
    signs = np.sign(within.sum(axis=0))
    scales = np.sqrt(u_squares * v_squares)
    if is_number:
        # Each two neighbours are weighted so that a level which they share cancels.
        sizes = (by_group @ by_cell.sum(axis=1))[:, None]
        left, right = sizes[1:] / (sizes[:-1] + sizes[1:]), sizes[:-1] / (sizes[:-1] + sizes[1:])
        between = left * right * (u_sums[:-1] * v_sums[1:] + u_sums[1:] * v_sums[:-1])
        of_between = u_squares[:-1] * v_squares[1:] + u_squares[1:] * v_squares[:-1] + 2 * products[:-1] * products[1:]
        within = _NEIGHBOURS_LIKENESS * (left**2 * within[:-1] + right**2 * within[1:]) - between
        of_within = left**4 * variances[:-1] + right**4 * variances[1:]
        variances = (
            2 * _NEIGHBOURS_LIKENESS**2 * of_within + (left * right) ** 2 * of_between
        )  # a group is in two pairs
        scales = left**2 * scales[:-1] + right**2 * scales[1:]
    limits = _MOST_EVIDENCE * scales
    total_variances = variances.sum(axis=0).clip(1e-100)
    signs = np.where((first == second).all(axis=0), 1, signs)
    scores = signs * within.clip(-limits, limits).sum(axis=0) / np.sqrt(total_variances)
    # Few groups make the statistic skewed, as χ² is (Satterthwaite, 1946).
    freedom = (total_variances**2 / (variances**2).sum(axis=0).clip(1e-200)).clip(1)
    return chdtrc(freedom, (freedom + scores * np.sqrt(2 * freedom)).clip(0))
