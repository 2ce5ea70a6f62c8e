"""The Wasserstein-2 distance between Gaussians."""

import numpy as np
from scipy.linalg import solve_sylvester

from theorycheck.divergences.gaussian.law import Gaussian, check_pair

_CLOSE = 1e-4


def wasserstein(p: Gaussian, q: Gaussian) -> float:
    """The Wasserstein-2 distance: the least √E‖u − v‖² over couplings of u ~ p and v ~ q.

    Its square is ‖δ‖² + tr(Σp + Σq − 2·(Σq^½ Σp Σq^½)^½) (Dowson and Landau, 1982). Unlike the
    divergences, it has the units of the data.

    >>> round(wasserstein(Gaussian(3.0, 25.0), Gaussian(0.0, 1.0)), 9)
    5.0
    """
    check_pair(p, q)
    # The trace is the least ‖A − B‖² over roots A·Aᵀ = Σp and B·Bᵀ = Σq, which cancels less.
    left, _, right = np.linalg.svd(q.cholesky.T @ p.cholesky)
    root_p, root_q = p.cholesky, q.cholesky @ left @ right
    moved = root_p - root_q
    if np.linalg.norm(moved) < _CLOSE * np.linalg.norm(root_q):
        # With A = (I + E)·B, E solves Σq·E + E·B·Aᵀ = Σp − Σq, whose right side has every digit.
        moved = solve_sylvester(q.cov, root_q @ root_p.T, p.cov - q.cov) @ root_q
    return float(np.hypot(np.linalg.norm(p.mean - q.mean), np.linalg.norm(moved)))
