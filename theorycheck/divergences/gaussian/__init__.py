"""Gaussian laws, and exact divergences between them."""

from theorycheck.divergences.gaussian.divergences import (
    chi2_divergence,
    cs_divergence,
    hellinger,
    kl_divergence,
    renyi_divergence,
    total_variation,
)
from theorycheck.divergences.gaussian.joint import JointGaussian
from theorycheck.divergences.gaussian.law import Gaussian
from theorycheck.divergences.gaussian.theorem import (
    EIGENVALUE_THRESHOLD,
    eigenvalue_condition,
    required_correlation,
)
from theorycheck.divergences.gaussian.transport import wasserstein

__all__ = [
    "EIGENVALUE_THRESHOLD",
    "Gaussian",
    "JointGaussian",
    "chi2_divergence",
    "cs_divergence",
    "eigenvalue_condition",
    "hellinger",
    "kl_divergence",
    "renyi_divergence",
    "required_correlation",
    "total_variation",
    "wasserstein",
]
