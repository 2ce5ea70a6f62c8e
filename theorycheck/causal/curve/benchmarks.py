"""How strong each observed covariate is, as a yardstick for one that might be hidden."""

import numpy as np

from theorycheck.causal.crossfit.design import most_related, spaced
from theorycheck.causal.crossfit.fit import CrossFit
from theorycheck.causal.crossfit.learners import level_effects
from theorycheck.causal.crossfit.points import DoseFeatures
from theorycheck.causal.learners.model import Regression
from theorycheck.core.arrays import FloatArray
from theorycheck.core.scaling import normal_scores, standardised

_MOST_ROWS = 20_000


def strengths(fit: CrossFit) -> dict[str, list[float]]:
    """The partial R² of each covariate that stands out, with the outcome and with the dose."""
    data, rows = fit.data, spaced(np.flatnonzero(fit.data.seen), _MOST_ROWS)
    targets = standardised(np.column_stack([data.y[rows], normal_scores(data.t[rows])]))
    coded, of_dose = fit.coded.take(rows), DoseFeatures.fit(data.treatments)
    kept = most_related(coded.numbers, targets)
    numbers, names = coded.numbers[:, kept], np.array(fit.design.coding.sources or [""])[kept]
    sources, shares = [*names, *fit.design.factors], []
    for target, more in zip(targets.T, [[of_dose.of(data.treatments.take(rows))], []], strict=True):
        levels = [level_effects(each, target[:, None])[1] for each in coded.levels.T]
        shares.append(
            _partial_r2(np.hstack([numbers, *levels, *more], dtype=float), target, sources)
        )
    return {str(name): [shares[0][name], shares[1][name]] for name in shares[0] if name}


def _partial_r2(x: FloatArray, target: FloatArray, sources: list[str]) -> dict[str, float]:
    """The share of what the others leave of the target that each covariate explains.

    The regression is least squares on x and its selected terms. `sources` names the covariate
    behind the first columns of x. What as many columns of noise would explain is taken off.
    """
    terms = Regression.fit(x, target)[0].terms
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
