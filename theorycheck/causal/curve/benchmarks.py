"""How strong each observed covariate is, as a yardstick for one that might be hidden."""

import numpy as np

from theorycheck.causal.learners.terms import Terms
from theorycheck.core.arrays import FloatArray


def partial_r2(
    x: FloatArray, terms: Terms, target: FloatArray, sources: list[str]
) -> dict[str, float]:
    """The share of what the others leave of the target that each covariate explains.

    The regression is least squares on x and its `terms`. `sources` names the covariate behind the
    first columns of x. What as many columns of noise would explain is taken off.
    """
    design = np.hstack([x, terms.of(x)])
    design, target = design - design.mean(axis=0), target - target.mean()
    gram = design.T @ design
    inverse = np.linalg.inv(gram + 1e-3 * np.eye(len(gram)))
    coefficients = inverse @ (target @ design)
    spare = max(len(x) - 1 - np.sum(inverse * gram), 1)
    noise = np.sum((target - design @ coefficients) ** 2) / spare
    owners = np.array([*sources, *[""] * (x.shape[1] - len(sources) + 1)], dtype=object)
    shares = {}
    for name in dict.fromkeys(sources):
        is_own = owners == name
        own = np.append(is_own[:-1], is_own[terms.left] | is_own[terms.right])
        block = inverse[np.ix_(own, own)]
        count = np.sum(1 - 1e-3 * block.diagonal())
        gain = max(coefficients[own] @ np.linalg.solve(block, coefficients[own]) - count * noise, 0)
        shares[name] = float(gain / (gain + (spare + count) * noise + 1e-300))
    return shares
