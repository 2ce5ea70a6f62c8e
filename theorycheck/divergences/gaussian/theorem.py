"""The eigenvalue condition of the paper's Theorem 1."""

import math

from theorycheck.core.arrays import as_count
from theorycheck.core.results import Check
from theorycheck.divergences.gaussian.joint import JointGaussian

EIGENVALUE_THRESHOLD = 4.0


def required_correlation(pairs: int = 1) -> float:
    """The correlation that meets the condition when `pairs` canonical pairs all have it.

    >>> round(required_correlation(1), 6), round(required_correlation(2), 6)
    (0.9948, 0.959034)
    """
    # Each pair must supply (1 − ρ²/4)² / (1 − ρ²) = e^(4/pairs), a quadratic in ρ².
    excess = math.expm1(EIGENVALUE_THRESHOLD / as_count(pairs, "pairs"))
    return math.sqrt(2 * excess / (excess + 0.5 + math.sqrt(excess * (excess + 1.25) + 0.25)))


def eigenvalue_condition(joint: JointGaussian) -> Check:
    """Whether Σ log((2 + λ + 1/λ)/4) ≥ 4 over the eigenvalues of Σ₂⁻¹Σ₁. The sum equals 2·CS.

    >>> print(eigenvalue_condition(JointGaussian.from_correlations([0.62])))
    eigenvalue_condition  fails  0.2831 < 4
      The strongest canonical correlation is 0.62; the condition needs 0.9948. For Gaussian laws the
      sharper bound C·√(1 − exp(−CS)) needs no such condition.
    """
    if not isinstance(joint, JointGaussian) or joint.cov.ndim != 2:
        raise ValueError(
            "joint must be a JointGaussian with one covariance; "
            "for a stack, the condition is joint.cs >= 2"
        )
    total, rho = 2 * float(joint.cs), joint.canonical_correlations
    needed = f"{required_correlation(1):.4f}"
    if rho.size > 1:
        needed += f" in one pair, or {required_correlation(rho.size):.4f} in all {rho.size}"
    holds = total >= EIGENVALUE_THRESHOLD
    finding = (
        f"Theorem 1 applies, but allows a gap of {math.sqrt(total):.3g}·C, and none exceeds C."
        if holds
        else f"The strongest canonical correlation is {rho[0]:.6g}; the condition needs {needed}."
    )
    return Check(
        "eigenvalue_condition",
        "holds" if holds else "fails",
        total,
        EIGENVALUE_THRESHOLD,
        f"{finding} For Gaussian laws the sharper bound C·√(1 − exp(−CS)) needs no such condition.",
    )
