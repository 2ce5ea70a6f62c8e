"""Drawing a problem at random."""

from typing import Any

import numpy as np

from theorycheck.core.arrays import as_count
from theorycheck.scenarios.generated.problem import CHOICES, Problem

_STRAIGHT, _CURVED = ["linear", "dense"], ["squares", "products", "waves", "index"]
_NUMBERS = CHOICES["covariates"][:-1]
_EASY = {"columns": (2, 10), "covariates": _NUMBERS, "outcome": ["unbounded"]}
_LINEAR_OUTCOME = {
    "outcome_driver": _STRAIGHT,
    "effect": ["null", "straight"],
    "heterogeneity": [0],
}
KINDS: dict[str, dict[str, Any]] = {
    "any": {},
    "smooth": {
        "columns": (2, 60),
        "covariates": _NUMBERS,
        "dose_driver": _STRAIGHT + _CURVED,
        "outcome_driver": _STRAIGHT + _CURVED,
        "effect": ["null", "straight", "curved"],
    },
    "linear": _EASY | _LINEAR_OUTCOME | {"columns": (2, 30)},
    "hard_dose": _EASY | _LINEAR_OUTCOME | {"dose_driver": [*_CURVED, "steps"]},
    "hard_outcome": _EASY
    | {
        "dose_driver": ["linear"],
        "treatment": ["continuous", "binary"],
        "outcome_driver": [*_CURVED, "steps"],
        "effect": ["straight", "curved"],
        "heterogeneity": [0.5, 1.0],
    },
}


def random(
    seed: int = 0,
    kind: str = "any",
    *,
    visits: bool = False,
    dropout: bool = False,
    gaps: bool = False,
    weights: bool = False,
) -> Problem:
    """A problem with overlap and no hidden confounder. The seed decides everything about it.

    Args:
        kind: "any"; "smooth", without steps, kinks or site codes; "linear", where least squares is
            right; or "hard_dose" and "hard_outcome", where the other of the two is linear.
        visits, dropout, gaps, weights: Give its `observe` repeated units, missing outcomes, gaps in
            a confounder, or sampling weights.

    >>> random(1) == random(1) != random(2)
    True
    """
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f"kind must be one of {list(KINDS)}, not {kind!r}")
    rng = np.random.default_rng([as_count(seed, "seed", 0), 0])
    options: dict[str, Any] = CHOICES | {"heterogeneity": [0, 0, 0.5, 1.0], "columns": (2, 500)}
    options |= {"outcome": ["unbounded"] * 2 + CHOICES["outcome"]} | KINDS[kind]
    fewest, most = options.pop("columns")
    recipe = {name: values[rng.integers(len(values))] for name, values in options.items()}
    # Confounding is strongest where one shape drives both, so that is made common.
    if rng.random() < 0.5 and recipe["dose_driver"] in options["outcome_driver"]:
        recipe["outcome_driver"] = recipe["dose_driver"]
    return Problem(
        int(seed),
        columns=round(fewest * (most / fewest) ** rng.random() ** 1.5),
        confounding=round(rng.uniform(0.3, 0.65), 2),
        noise=round(rng.uniform(0.5, 1.5), 1),
        visits=int(rng.integers(2, 7)) if visits else 1,
        dropout=dropout,
        gaps=gaps,
        weighted=weights,
        **recipe,
    )
