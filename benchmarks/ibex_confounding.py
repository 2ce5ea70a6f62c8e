"""The default IBEX beside unpenalised ones, where five covariates all but decide the dose.

python benchmarks/ibex_confounding.py
"""

import numpy as np
import pandas as pd

from ibex import IBEX
from theorycheck.scenarios import DoseDrivers, true_mise

CASES = [(True, 200), (False, 200)]
SEEDS = range(100, 110)  # lower seeds were seen while the defaults were being chosen


def compare(scenario: DoseDrivers, rows: int, seed: int) -> dict[str, float]:
    x, t, y = scenario.sample(rows, np.random.default_rng(seed))
    table = np.column_stack([x, t])
    default = IBEX(random_state=seed).fit(table, y)
    without_cs = default  # the CS weight is chosen last, so at 0 these two are the same model
    if default.selection_.chosen["cs_weight"]:
        without_cs = IBEX(random_state=seed, **default.selection_.chosen | {"cs_weight": 0})
        without_cs.fit(table, y)
    plain = IBEX(cs_weight=0, bottleneck_weight=0, sparsity=0, random_state=seed).fit(table, y)
    models = {"default": default, "no CS penalty": without_cs, "no penalty": plain}
    return {name: root_mise(scenario, model, seed) for name, model in models.items()}


def root_mise(scenario: DoseDrivers, model: IBEX, seed: int) -> float:
    fresh = np.random.default_rng([seed, 1])
    error, _ = true_mise(scenario, lambda *pair: model.predict(np.column_stack(pair)), 500, fresh)
    return error**0.5


if __name__ == "__main__":
    for confounders, rows in CASES:
        scenario = DoseDrivers(0.95, confounders=confounders)
        errors = pd.DataFrame(compare(scenario, rows, seed) for seed in SEEDS)
        excess = errors.rsub(errors["default"], axis=0)
        summary = {
            "root MISE": errors.mean(),
            "default less this": excess.mean(),
            "its standard error": excess.sem(),
            "seeds where default is lower": (excess < 0).sum(),
            "seeds where it is higher": (excess > 0).sum(),
        }
        print(f"\nconfounders={confounders}, {rows} rows")
        print(pd.DataFrame(summary).round(4).to_string(), flush=True)
