"""An audit as a labelled Dataset."""

import json
from math import nan
from typing import Any

import xarray as xr

from theorycheck.auditing.result import FORMAT_VERSION, IGNORABILITY, Audit
from theorycheck.core.cubes import versions

FIGURES = {
    "gaussian_p_value": "p-value of the Henze–Zirkler tests, corrected for their number",
    "eigenvalue_sum": "the sum in Theorem 1's condition, which is twice CS",
    "eigenvalue_sum_lower": "lower 95% limit of that sum",
    "eigenvalue_sum_upper": "upper 95% limit of that sum",
    "canonical_correlation": "strongest canonical correlation, corrected for bias",
    "rank": "numerical rank of z",
    "effective_rank": "effective rank of z",
    "covariates_lost": "share of the variance of x that a decoder misses",
    "worst_direction_lost": "the same, in the worst direction of x",
    "treatment_r2_from_x": "held-out R² of the treatment from x",
    "treatment_r2_from_z": "held-out R² of the treatment from z",
    "treatment_power_lost": "share of that power of x which z has lost",
    "largest_loss": "largest squared error",
    "share_beyond_cap": "share of squared errors beyond the cap",
    "factual_error": "mean capped squared error",
    "uncapped_factual_error": "mean squared error",
    "unsupported_share": "share of rows that another row's treatment takes out of the support",
    "effective_sample_size": "effective sample size of the weights",
    "largest_weight": "largest weight",
    "weight_tail_index": "tail index of the weights; their variance is infinite from 0.5",
    "imbalance_before": "largest correlation of covariates and treatment before weighting",
    "imbalance_after": "the same after weighting",
    "balance_p_value": "p-value of the test of the weights",
    "independence_p_value": "p-value of the permutation tests, corrected for their number",
    "tv_lower_bound": "lower 95% confidence bound on TV",
}


def audit_cube(audit: Audit) -> xr.Dataset:
    def along(dim: str, results: dict[str, Any], field: str, long_name: str) -> tuple[Any, ...]:
        return dim, [getattr(each, field) for each in results.values()], {"long_name": long_name}

    def scalar(value: Any, long_name: str) -> tuple[Any, ...]:
        return (), nan if value is None else value, {"long_name": long_name}

    checks, bounds, interval = audit.checks, audit.bounds, audit.interval
    variables = {
        "status": along("check", checks, "status", "verdict"),
        "value": along("check", checks, "value", "the check's figure"),
        "threshold": along("check", checks, "threshold", "what the figure was held to"),
        "reason": along("check", checks, "reason", "what was found, and what to do next"),
        "standing": along("bound", bounds, "standing", "conditional, inapplicable or vacuous"),
        "standing_reason": along("bound", bounds, "reason", "why the bound stands so"),
        "gap_bound": along("bound", bounds, "value", "bound on the gap, in units of the cap"),
        "gap_bound_upper": along("bound", bounds, "upper", "upper 95% limit of that bound"),
        "loss_cap": scalar(audit.loss_cap, "cap on the squared error"),
        "counterfactual_error_status": scalar(interval.status, "estimated or undetermined"),
        "counterfactual_error_lower": scalar(interval.lower, "lower limit, clipped weights"),
        "counterfactual_error_upper": scalar(interval.upper, "upper limit, clipped weights"),
    } | {name: scalar(audit.figures.get(name), meaning) for name, meaning in FIGURES.items()}
    return xr.Dataset(
        variables,
        coords={"check": list(checks), "bound": list(bounds)},
        attrs={
            "format_version": FORMAT_VERSION,
            "ignorability": IGNORABILITY,
            "settings": json.dumps(audit.settings),
            "versions": json.dumps(versions()),
        },
    )
