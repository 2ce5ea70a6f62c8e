"""The average effect of a rare treatment with poor overlap: Blend against a line for each arm.

python benchmarks/ibex_rare.py [--seeds 21 22 ...] [--realcause FOLDER]

The covariates are those of LaLonde's 185 trainees and of 2,500 CPS controls, from `causaldata`.
The outcomes are simulated, with a new surface for each seed. With an odd seed, treatment also wipes
out most of the gain from high earnings, as it seems to in the real data.

With the folder `realcause_datasets` of github.com/bradyneal/realcause (Neal, Huang and Raghupathi,
2020), each seed names one of its PSID samples instead. Outcomes are then in thousands of dollars.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from causaldata import cps_mixtape, nsw_mixtape
from sklearn.linear_model import LinearRegression

from ibex import Blend
from theorycheck.core.arrays import FloatArray
from theorycheck.core.scaling import standardised

COVARIATES = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]


def draw(seed: int) -> tuple[pd.DataFrame, FloatArray, FloatArray]:
    """The table, the outcomes, and each row's true effect."""
    rng = np.random.default_rng(seed)
    trainees = nsw_mixtape.load_pandas().data.query("treat == 1")
    controls = cps_mixtape.load_pandas().data.sample(2500, random_state=seed)
    table = pd.concat([trainees, controls], ignore_index=True)[[*COVARIATES, "treat"]].astype(float)
    x = standardised(table[COVARIATES].to_numpy())

    def surface() -> FloatArray:
        curved = np.tanh(x @ rng.normal(0, 0.5, (8, 4))) @ rng.normal(size=4)
        return standardised(standardised(x @ rng.normal(size=8)) + standardised(curved))

    level, effect = (x[:, 6] + x[:, 7]) / 2 + surface() / 2, 0.6 + 0.3 * surface()
    if seed % 2:
        effect = effect / 2 - 0.8 * (level - level[table.treat == 1].mean())
    return table, rng.normal(level + table.treat * effect, 0.8), effect


def read(folder: Path, seed: int) -> tuple[pd.DataFrame, FloatArray, FloatArray]:
    rows = pd.read_csv(folder / f"lalonde_psid_sample{seed}.csv")
    table = rows.iloc[:, :9].set_axis([*COVARIATES, "treat"], axis=1)
    return table, rows.y.to_numpy() / 1000, rows.ite.to_numpy() / 1000


def by_arm(table: pd.DataFrame, y: FloatArray) -> FloatArray:
    x, arms = table[COVARIATES], (table.treat == 0, table.treat == 1)
    untreated, treated = (LinearRegression().fit(x[arm], y[arm]).predict(x) for arm in arms)
    return treated - untreated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(21, 27))
    parser.add_argument("--realcause", type=Path)
    options, results = parser.parse_args(), []
    for seed in options.seeds:
        table, y, truth = read(options.realcause, seed) if options.realcause else draw(seed)
        blend = Blend("treat", conditional_support=False).fit(table, y).effect(table, 0, 1)
        for name, effect in {"Blend": blend.to_numpy(), "Linear": by_arm(table, y)}.items():
            misses = effect - truth
            results.append(
                {
                    "model": name,
                    "true average": truth.mean(),
                    "shrinkage": -misses.mean() * np.sign(truth.mean()),
                    "error of the average": abs(misses.mean()),
                    "bias among the treated": misses[table.treat == 1].mean(),
                    "RMSE of effects": np.mean(misses**2) ** 0.5,
                }
            )
            print(seed, results[-1], flush=True)
    print(pd.DataFrame(results).groupby("model").agg(["mean", "sem"]).round(3).to_string())


if __name__ == "__main__":
    main()
