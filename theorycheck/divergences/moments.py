"""The pieces of ∫ pˢ·q¹⁻ˢ, in forms that do not cancel when p is close to q."""

import numpy as np
from scipy.special import hyp1f1

from theorycheck.core.arrays import FloatArray


def exp_remainder(u: FloatArray) -> FloatArray:
    """eᵘ − 1 − u for |u| ≤ 1, as ½u²·₁F₁(1; 3; u). Beyond that range the value has no meaning."""
    u = np.clip(u, -1, 1)
    return u**2 / 2 * hyp1f1(1, 3, u)


def is_near(log_ratio: FloatArray, s: float) -> np.ndarray:
    return np.abs(log_ratio) * max(abs(s), abs(1 - s), 1) < 1


def moment_excess(log_p: FloatArray, log_q: FloatArray, u: FloatArray, s: float) -> FloatArray:
    """pˢ·q¹⁻ˢ − s·p − (1 − s)·q, with u = log(p/q). It has one sign, and integrates to M(s) − 1."""
    p, q = np.exp(log_p), np.exp(log_q)
    with np.errstate(over="ignore"):
        plain = np.exp(s * log_p + (1 - s) * log_q) - s * p - (1 - s) * q
    return np.where(is_near(u, s), q * (exp_remainder(s * u) - s * exp_remainder(u)), plain)
