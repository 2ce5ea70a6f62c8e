"""The penalties of the IBEX objective. Each maps (..., row, column) to one value per batch."""

import torch
from torch import Tensor

RIDGE = 1e-4
_FOLDING_LIMIT = 500.0  # half a squared norm beyond which one product would lose float32's digits


def cs_dependence(z: Tensor, t: Tensor, bandwidths: tuple[float, float] = (1.0, 1.0)) -> Tensor:
    """Eq. 26 as a loss: the Cauchy-Schwarz divergence of (z, t) from the product of its marginals.

    z and t have the shape (rows,) or (..., rows, columns). Returns one differentiable value for
    each batch, which equals `theorycheck.cs_dependence(z, t, bandwidths)`. An encoder can lower it
    merely by shrinking z, so to train one use `whitened_cs_dependence`.

    >>> both = torch.tensor([0.0, 0.0, 100.0, 100.0])
    >>> round(cs_dependence(both, both).item(), 4)  # log 2
    0.6931
    """
    if len(bandwidths) != 2 or not all(width > 0 for width in bandwidths):
        raise ValueError(f"bandwidths must be two positive numbers (σ_z, σ_t), not {bandwidths!r}")
    z, t = _paired(z, t)
    with torch.autocast(z.device.type, enabled=False):
        k, q = _gram(z / bandwidths[0]), _gram(t / bandwidths[1])
    k_rows, q_rows = k.mean(-1), q.mean(-1)
    joint = (k * q).mean((-2, -1))
    product = k_rows.mean(-1) * q_rows.mean(-1)
    cross = (k_rows * q_rows).mean(-1)
    return joint.log() + product.log() - 2 * cross.log()


def whitened_cs_dependence(z: Tensor, t: Tensor) -> Tensor:
    """Eq. 26 after whitening z and t, with σ² at half of each one's total variance.

    Without whitening, an encoder lowers the penalty by shrinking the direction that predicts t,
    and the head simply magnifies it again. Shapes are as for `cs_dependence`.
    """
    z, t = _paired(z, t)
    spread = t.detach().std(-2, keepdim=True, correction=0)  # or the ridge would hide a small unit
    with torch.autocast(z.device.type, enabled=False):
        return cs_dependence(_whiten(z), _whiten(t / spread.where(spread > 0, 1)))


def bottleneck(z: Tensor, log_det_weight: float) -> Tensor:
    """Eq. 27: Σⱼ ‖z[:, j]‖ + κ·log det(Σ_z + εI)."""
    column_norms = torch.linalg.vector_norm(z, dim=-2).sum(-1)
    return column_norms + log_det_weight * torch.logdet(_covariance(z) + RIDGE * _identity(z)).to(z)


def _paired(z: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
    """Both with a column axis, and in at least single precision."""
    if z.ndim == 0 or t.ndim == 0:
        raise ValueError("z and t must have a row for each unit, and not be single numbers")
    z, t = (
        (part[:, None] if part.ndim == 1 else part).to(
            torch.promote_types(part.dtype, torch.float32)
        )
        for part in (z, t)
    )
    if z.shape[-2] != t.shape[-2]:
        raise ValueError(
            "z and t must have the shape (rows,) or (..., rows, columns) with the same rows, not "
            f"{tuple(z.shape)} and {tuple(t.shape)}"
        )
    return z, t


def _gram(given: Tensor) -> Tensor:
    """exp(−‖u − v‖²/2) for every pair of rows, from one matrix product where that is safe."""
    points = given - given.mean(-2, keepdim=True)
    half_square = -0.5 * points.square().sum(-1, keepdim=True)
    if half_square.min() < -_FOLDING_LIMIT:
        distances = torch.cdist(given, given, compute_mode="donot_use_mm_for_euclid_dist")
        return (distances.square() / -2).exp()
    ones = torch.ones_like(half_square)
    left = torch.cat([points, half_square, ones], dim=-1)
    right = torch.cat([points, ones, half_square], dim=-1)
    return (left @ right.mT).exp()


def _whiten(points: Tensor) -> Tensor:
    """Uncorrelated columns with a total variance of 2, which makes σ = 1 the right bandwidth."""
    covariance = _covariance(points)
    variance = covariance.diagonal(dim1=-2, dim2=-1).mean(-1)[..., None, None]
    factor, _ = torch.linalg.cholesky_ex(
        covariance + (RIDGE * variance + 1e-12) * _identity(points)
    )
    centred = points - points.mean(-2, keepdim=True)
    white = torch.linalg.solve_triangular(factor.to(points).mT, centred, upper=True, left=False)
    total_variance = white.square().sum(-1, keepdim=True).mean(-2, keepdim=True)
    return white * (total_variance / 2 + 1e-12).rsqrt()


def _covariance(points: Tensor) -> Tensor:
    centred = points - points.mean(-2, keepdim=True)
    return centred.mT @ centred / points.shape[-2]


def _identity(points: Tensor) -> Tensor:
    return torch.eye(points.shape[-1], dtype=points.dtype, device=points.device)
