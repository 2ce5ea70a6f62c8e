"""Trying a bound against the hardest losses that a law allows.

By the Neyman–Pearson lemma, the losses C·1[w > τ] have the largest counterfactual error for their
factual error. A fitted model's loss lies far inside that edge, and so lets false bounds pass.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from theorycheck.bounds.catalogue import Bound
from theorycheck.bounds.law import Cells, LossLaw

_SHARES = np.array([0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99])
# A bound that reads the loss's mean or variance may hold for a step from 0 to C, and for no other.
_SMALL_STEPS = ((0, 0.01), (0.45, 0.55), (0.99, 1))
_RELATIVE_ERROR, _ABSOLUTE_ERROR = 1e-6, 1e-9


def hardest_losses(dependence: Any, cells: Cells, loss_cap: float) -> list[LossLaw]:
    """The law with losses that step up at some weight. `cells` are in order of rising weight."""
    place, even = np.arange(len(cells.p)), np.count_nonzero(cells.q <= cells.p)
    starts = {even, *((cells.p + cells.q).cumsum() / 2).searchsorted(_SHARES)}
    losses = [1.0 * (place >= start) for start in sorted(starts)]
    losses += [np.where(place >= even, high, low) for low, high in _SMALL_STEPS]
    return [LossLaw.on_cells(dependence, loss_cap, cells, loss_cap * loss) for loss in losses]


def refuted(bound: Bound, laws: Iterable[LossLaw]) -> bool | None:
    """Whether the gap exceeds the bound under one of these laws.

    If it does not, but the bound has no value at a loss that has a gap, the answer is None.

    >>> from theorycheck import JointGaussian
    >>> joint = JointGaussian.from_correlations([0.5])
    >>> laws = hardest_losses(joint, Cells.gaussian(0.5).merged(), loss_cap=1)
    >>> [refuted(Bound("mine", lambda law: share * law.tv), laws) for share in (1, 0.95)]
    [False, True]
    """
    values, is_open = 0, False
    for law in laws:
        least = law.gap * (1 - _RELATIVE_ERROR) - _ABSOLUTE_ERROR * law.loss_cap
        try:
            if least > bound.value(law):
                return True
            values += 1
        except ValueError:
            is_open |= least > 0
    return None if is_open or not values else False
