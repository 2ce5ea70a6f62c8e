"""Is one method better than the others? Paired t-tests over seeds, with Holm's correction."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from theorycheck.core.arrays import FloatArray
from theorycheck.core.confidence import LEVEL, as_confidence

_COLUMNS = ["pairs", "difference", "lower", "upper", "t", "p_value", "hedges_g"]


def compare_methods(errors: Any, reference: str, level: float = LEVEL) -> pd.DataFrame:
    """Two-sided paired t-tests of each other method against `reference`, one row a method.

    `errors` has a column for each method and a row for each seed; lower is better. A seed at
    which either method is NaN is left out of that pair.

    The result has the mean `difference` (method less reference) with its unadjusted interval
    from `lower` to `upper`, `t`, `p_value`, `p_holm`, the effect size `hedges_g`, and a `verdict`
    on the method: "better", "worse", "unresolved" or, without two pairs, "untested".

    >>> errors = {"ours": [1.0, 2.0, 3.0], "a": [2.0, 3.1, 3.9], "b": [1.5, 1.0, 3.2]}
    >>> compare_methods(errors, "ours")["verdict"].to_dict()
    {'a': 'worse', 'b': 'unresolved'}
    """
    import pingouin

    table = _checked(errors, reference, level)
    tests = {
        name: _paired_test(table[[name, reference]].dropna().to_numpy(), level)
        for name in table.columns.drop(reference)
    }
    result = pd.DataFrame(list(tests.values()), pd.Index(list(tests), name="method"), _COLUMNS)
    p_values = result["p_value"].to_numpy(float)
    tested = ~np.isnan(p_values)
    holm = pingouin.multicomp(p_values, method="holm")[1] if tested.any() else p_values
    result.insert(_COLUMNS.index("hedges_g"), "p_holm", holm)
    result["verdict"] = np.select(
        [~tested, holm >= level, result["difference"] < 0],
        ["untested", "unresolved", "better"],
        "worse",
    )
    return result


def _checked(errors: Any, reference: str, level: float) -> pd.DataFrame:
    try:
        table = pd.DataFrame(errors).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"errors must be a table of numbers, one column a method: {error}"
        ) from None
    if table.columns.has_duplicates:
        raise ValueError("errors must name each method once")
    if reference not in table.columns:
        raise ValueError(f"reference {reference!r} is not among the methods {list(table.columns)}")
    if np.isinf(table.to_numpy()).any():
        raise ValueError("errors contains infinity")
    as_confidence(level, "level")
    return table


def _paired_test(errors: FloatArray, level: float) -> dict[str, float]:
    import pingouin
    from scipy.stats import t as student

    method, reference = errors.T
    differences, pairs = method - reference, len(method)
    mean = differences.mean() if pairs else np.nan
    if pairs < 2:
        return {"pairs": pairs, "difference": mean}
    # pingouin rounds its interval to two decimals, which would erase a small difference.
    margin = student.isf(level / 2, pairs - 1) * differences.std(ddof=1) / np.sqrt(pairs)
    found = {"pairs": pairs, "difference": mean, "lower": mean - margin, "upper": mean + margin}
    if not differences.any():
        return found | {"t": 0.0, "p_value": 1.0, "hedges_g": 0.0}
    # Methods that never vary give an infinite t, and pingouin's Bayes factor then warns.
    with warnings.catch_warnings(action="ignore"):
        test = pingouin.ttest(method, reference, paired=True).iloc[0]
        size = pingouin.compute_effsize(method, reference, paired=True, eftype="hedges")
    return found | {"t": test["T"], "p_value": test["p_val"], "hedges_g": size}
