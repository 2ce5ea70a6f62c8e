"""Gaussian laws, and exact divergences between them."""

from theorycheck.divergences.gaussian.divergences import (
    cs_divergence,
    kl_divergence,
    total_variation,
)
from theorycheck.divergences.gaussian.joint import JointGaussian
from theorycheck.divergences.gaussian.law import Gaussian
from theorycheck.divergences.gaussian.theorem import (
    EIGENVALUE_THRESHOLD,
    eigenvalue_condition,
    required_correlation,
)

__all__ = [
    "EIGENVALUE_THRESHOLD",
    "Gaussian",
    "JointGaussian",
    "cs_divergence",
    "eigenvalue_condition",
    "kl_divergence",
    "required_correlation",
    "total_variation",
]
