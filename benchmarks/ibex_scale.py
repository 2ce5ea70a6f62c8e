"""Time and peak memory of the default IBEX on a table of 10,000 rows and 4,000 covariates.

python benchmarks/ibex_scale.py
"""

import resource
import time

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ibex import IBEX

ROWS, COLUMNS, NOISE = 10_000, 4_000, 0.5


def report(task: str, start: float) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{task}: {time.process_time() - start:.0f} CPU seconds, peak {peak:,.0f} MB", flush=True)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((ROWS, 20))
    x = factors @ rng.standard_normal((20, COLUMNS)) / 20**0.5
    x += rng.standard_normal(x.shape)
    table = pd.DataFrame(x, copy=False).add_prefix("gene_")
    table["dose"] = t = ndtr(0.6 * factors[:, 0] + 0.8 * rng.standard_normal(ROWS))
    y = factors[:, 0] + factors[:, 1] * t + np.sin(2 * np.pi * t) + rng.normal(0, NOISE, ROWS)

    start = time.process_time()
    model = IBEX("dose").fit(table, y)
    report("fit", start)
    print(f"{model.selection_}\nThe noise is {NOISE}, and the outcome's spread {y.std():.2f}.")
    start = time.process_time()
    model.dose_response(table, np.linspace(0, 1, 129))
    report("dose_response at 129 doses", start)
