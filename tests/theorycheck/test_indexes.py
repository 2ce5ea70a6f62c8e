"""Rows are never paired by position when their indexes say otherwise."""

import numpy as np
import pandas as pd
import pytest

import theorycheck as tc
from theorycheck import risk

CALLS = {
    "curve": lambda x, t: tc.average_dose_response(x, t, t, [0]),
    "overlap": tc.overlap,
    "supported": lambda x, t: tc.overlap(x, t.loc[x.index]).supported(x, t),
    "audit": lambda x, t: tc.audit(np.asarray, x, t),
    "audit_representation": tc.audit_representation,
    "cs_dependence": tc.cs_dependence,
    "kl_dependence": tc.kl_dependence,
    "mutual_information": tc.mutual_information,
    "independence_test": tc.independence_test,
    "tv_lower_bound": tc.tv_lower_bound,
    "pehe": risk.pehe,
    "policy_error": lambda x, t: risk.policy_error(x, t.to_frame(), goal="max"),
    "factual_error": lambda x, t: risk.factual_error(np.subtract, x, t),
    "counterfactual_error": lambda x, t: risk.counterfactual_error(np.subtract, x, t),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_sorted_table_beside_an_unsorted_column_is_refused(name):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["age", "dose"])
    with pytest.raises(ValueError, match="different indexes"):
        CALLS[name](table[["age"]].sort_values("age"), table.dose)
