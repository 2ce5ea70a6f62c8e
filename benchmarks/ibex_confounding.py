"""The default IBEX beside unpenalised ones, where five covariates all but decide the dose.

python benchmarks/ibex_confounding.py
"""

import numpy as np
import pandas as pd

from ibex import IBEX
from theorycheck.scenarios import DoseDrivers, true_mise

CASES = [(True, 200), (False, 200), (True, 1000)]
MODELS = {
    "default": {},
    "no CS penalty": {"cs_weight": 0},
    "no penalty": {"cs_weight": 0, "bottleneck_weight": 0, "sparsity": 0},
}


def root_mise(scenario: DoseDrivers, rows: int, settings: dict[str, int], seed: int) -> float:
    rng = np.random.default_rng(seed)
    x, t, y = scenario.sample(rows, rng)
    model = IBEX(random_state=seed, **settings).fit(np.column_stack([x, t]), y)
    error, _ = true_mise(scenario, lambda *pair: model.predict(np.column_stack(pair)), 500, rng)
    return error**0.5


if __name__ == "__main__":
    for confounders, rows in CASES:
        scenario = DoseDrivers(0.95, confounders=confounders)
        errors = pd.DataFrame(
            {name: root_mise(scenario, rows, settings, seed) for name, settings in MODELS.items()}
            for seed in range(10)
        )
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
