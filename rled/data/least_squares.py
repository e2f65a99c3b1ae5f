"""Least squares on columns that may repeat one another."""

from scipy import linalg

from rled.arrays import Floats


def least_squares(features: Floats, targets: Floats) -> tuple[Floats, int]:
    """The shortest β (F, …) that minimises ‖features β − targets‖, and the rank of the `features` (N, F).

    By pivoted QR: the usual SVD iterates, and may fail to converge where many columns repeat each other.
    """
    coefficients, _, rank, _ = linalg.lstsq(features, targets, cond=1e-10, lapack_driver="gelsy", check_finite=False)
    return coefficients, int(rank)


def partialled_out(values: Floats, controls: Floats) -> Floats:
    """What least squares on the `controls` (N, F) leaves of the `values` (N, K)."""
    return values - controls @ least_squares(controls.T @ controls, controls.T @ values)[0]
