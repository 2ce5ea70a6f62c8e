"""The audit: every check, run on one encoder's representation of held-out rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from theorycheck.auditing.checks.correlations import CanonicalLaws, check_eigenvalue_condition
from theorycheck.auditing.checks.finding import Finding
from theorycheck.auditing.checks.independence import check_independence
from theorycheck.auditing.checks.invertibility import check_invertible
from theorycheck.auditing.checks.losses import Losses, check_bounded_loss, error_interval
from theorycheck.auditing.checks.normality import check_gaussian
from theorycheck.auditing.models import encoding_function, evaluate
from theorycheck.auditing.result import Audit
from theorycheck.auditing.standing import confronted, standings
from theorycheck.causal.support import MIN_ROWS, Overlap, overlap_of
from theorycheck.causal.treatments import Treatments
from theorycheck.core.arrays import (
    FloatArray,
    as_count,
    as_floats,
    as_matrix,
    as_vector,
    common_rows,
    same_index,
)
from theorycheck.core.threads import one_thread
from theorycheck.covariates import as_table


def audit(
    encoder: Any,
    x: Any,
    t: Any,
    predict: Callable[..., Any] | None = None,
    y: Any = None,
    loss_cap: float | None = None,
    seed: int = 0,
    *,
    treatment_type: Any = None,
) -> Audit:
    """Check the conditions of the counterfactual bounds, on rows that the encoder never saw.

    `encoder` is a callable, a torch module, or anything with `encode`; it is left as it was.
    `predict(z, t)` gives outcomes, and takes `treatment_type` third if there is one. With `y` it
    adds the loss check and an interval for the counterfactual error. `loss_cap` is a known limit
    on the squared error.

    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(400, 3))
    >>> result = audit(lambda x: x[:, 1:], x, t=x[:, 0] + rng.normal(size=400))
    >>> result.checks["independence"].status, result.checks["invertible"].status
    ('not_rejected', 'fails')
    """
    _both_or_neither(predict=predict, y=y)
    same_index(x=x, t=t, y=y, treatment_type=treatment_type)
    if predict is not None and not callable(predict):
        raise ValueError(
            "predict must be a function of (z, t); for arrays use audit_representation"
        )
    seed = as_count(seed, "seed", 0)
    common_rows(MIN_ROWS, x=x if np.ndim(x) else [x], t=as_matrix(t, "t"))
    z = evaluate(encoding_function(encoder), seed, x=x)
    matrix = as_matrix(z, "the encoder's output z")
    prediction = None
    if predict is not None:
        z = matrix if hasattr(z, "detach") and not hasattr(t, "detach") else z
        typed = {} if treatment_type is None else {"treatment_type": treatment_type}
        prediction = as_vector(evaluate(predict, seed, z=z, t=t, **typed), "the output of predict")
    if np.ndim(x) > 2:  # images or sequences: each value is a covariate
        x = as_floats(x, "x").reshape(len(x), -1)
    return audit_representation(
        matrix, t, x, prediction, y, loss_cap, seed, treatment_type=treatment_type
    )


@one_thread
def audit_representation(
    z: Any,
    t: Any,
    x: Any = None,
    prediction: Any = None,
    y: Any = None,
    loss_cap: float | None = None,
    seed: int = 0,
    *,
    treatment_type: Any = None,
) -> Audit:
    """`audit`, for a representation and predictions that are already computed.

    Without x, what z has lost cannot be measured, and overlap is judged on z.
    """
    same_index(z=z, t=t, x=x, prediction=prediction, y=y, treatment_type=treatment_type)
    z_names = z.columns if isinstance(z, pd.DataFrame) else None
    z, treatments = as_matrix(z, "z"), Treatments.read(t, treatment_type)
    covariates = {} if x is None else {"x": as_table(x)}
    rows = common_rows(MIN_ROWS, z=z, t=treatments, **covariates)
    # Each check has its own stream, so that adding outcomes changes no other verdict.
    streams = iter(np.random.default_rng(as_count(seed, "seed", 0)).spawn(5))
    cap = _checked_cap(loss_cap)
    losses = _losses(prediction, y, cap, z, next(streams))

    laws_rng = next(streams)
    laws = None if treatments.is_typed else CanonicalLaws.fit(z, treatments.doses, laws_rng)
    overlap = overlap_of(_named(z, z_names) if x is None else x, treatments, seed)
    findings = [
        check_gaussian(z, treatments, next(streams)),
        check_eigenvalue_condition(laws),
        check_invertible(covariates.get("x"), z, treatments, next(streams)),
        check_bounded_loss(losses),
        _overlap_finding(overlap, on_z=x is None),
        check_independence(z, treatments, next(streams)),
    ]
    checks = {finding.check.name: finding.check for finding in findings}
    figures = {name: value for finding in findings for name, value in finding.figures.items()}
    checks["gaussian"] = confronted(checks["gaussian"], laws, figures["tv_lower_bound"])
    return Audit(
        checks=checks,
        bounds=standings(laws, checks),
        interval=error_interval(losses, overlap, given="z" if x is None else "x"),
        figures=figures,
        loss_cap=cap if losses is None else losses.cap,
        overlap=overlap,
        settings={
            "rows": rows,
            "representation_columns": z.shape[1],
            "doses": treatments.names,
            "treatment_types": treatments.types if treatments.is_typed else [],
            "seed": int(seed),
        },
    )


def _both_or_neither(**pair: Any) -> None:
    if sum(value is None for value in pair.values()) == 1:
        raise ValueError(f"{' and '.join(pair)} must be given together")


def _checked_cap(loss_cap: Any) -> float | None:
    if loss_cap is None:
        return None
    cap = as_floats(loss_cap, "loss_cap")
    if cap.ndim or cap <= 0:
        raise ValueError(f"loss_cap must be one positive number, not {loss_cap!r}")
    return float(cap)


def _losses(
    prediction: Any, y: Any, cap: float | None, z: FloatArray, rng: np.random.Generator
) -> Losses | None:
    _both_or_neither(prediction=prediction, y=y)
    if y is None:
        return None
    prediction, y = as_vector(prediction, "prediction"), as_vector(y, "y")
    common_rows(MIN_ROWS, z=z, prediction=prediction, y=y)
    return Losses.capping((y - prediction) ** 2, cap, rng)


def _named(z: FloatArray, names: pd.Index | None) -> pd.DataFrame:
    return pd.DataFrame(z).add_prefix("z") if names is None else pd.DataFrame(z, columns=names)


def _overlap_finding(overlap: Overlap, on_z: bool) -> Finding:
    check = overlap.check
    if on_z:
        check = replace(check, reason=f"{check.reason} This is overlap given z; x may have less.")
    figures = {
        "unsupported_share": overlap.unsupported_share,
        "effective_sample_size": overlap.effective_sample_size,
        "largest_weight": float(overlap.weights.max()),
        "weight_tail_index": overlap.tail_index,
        "imbalance_before": overlap.balance.before.largest,
        "imbalance_after": overlap.balance.after.largest,
        "balance_p_value": overlap.balance.after.p_value,
    }
    return Finding(check, figures)
