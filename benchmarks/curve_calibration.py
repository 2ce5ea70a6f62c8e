"""Coverage and precision of the average curve, by simulation.

    python benchmarks/curve_calibration.py [DESIGN ...] [--runs 500] [--seed 0]

Each design gives one line of the table in docs/results/calibration.md. The balance test, which no
estimate depends on and which takes most of a curve's time, is left to benchmarks/calibration.py.
"""

import argparse
import time
import zlib

import numpy as np
import pandas as pd
import xarray as xr
from curve_designs import DESIGNS, Study
from numpy.random import Generator

import theorycheck as tc
from theorycheck.causal.curve.estimate import fit_curve
from theorycheck.causal.curve.sample import Sample
from theorycheck.core.arrays import FloatArray
from theorycheck.core.confidence import CONFIDENCE, LEVEL
from theorycheck.core.threads import one_thread

PERCENTILES = np.arange(5, 96, 5)
SHOWN = (5, 25, 50, 75, 95)


@one_thread
def run(study: Study, doses: FloatArray, rng: Generator) -> dict[str, float]:
    sample = Sample.read(study.x, study.t, study.y, weights=study.weights)
    summary = fit_curve(sample, None, rng).summary
    curve = xr.Dataset(attrs={"summary": summary.to_text(), "confidence": CONFIDENCE})

    truth, at = study.truth(doses), dict(zip(PERCENTILES, range(len(doses)), strict=False))
    errors = summary.family.unscaled(summary.at(doses).means) - truth
    lower, upper = summary.limits(summary.at(doses), LEVEL / 2)
    band_lower, band_upper = summary.limits(summary.at(doses), summary.band_tail(CONFIDENCE))
    covers = (lower <= truth) & (truth <= upper)
    results = {f"{share}th": covers[at[share]] for share in SHOWN}
    results["band"] = ((band_lower <= truth) & (truth <= band_upper))[:-1].all()
    for first, second in [(25, 75), (50, 95)]:
        found = tc.contrast(curve, doses[at[first]], doses[at[second]])
        results[f"{first}→{second}"] = (
            found.lower <= truth[at[second]] - truth[at[first]] <= found.upper
        )
    results |= {"effect": summary.no_effect_p_value <= LEVEL, "at 0": covers[-1]}
    results["width"] = (upper - lower)[:-1].mean()
    return results | {f"error {place}": error for place, error in enumerate(errors)}


def simulate(name: str, runs: int, seed: int) -> dict[str, object]:
    """Rates in per cent. `rmse` is the mean of the root mean squares at the percentiles."""
    start, design = time.process_time(), DESIGNS[name]
    many = np.concatenate([design(rng).t for rng in np.random.default_rng(0).spawn(50)])
    doses = np.append(np.percentile(many, PERCENTILES), 0)
    streams = np.random.default_rng([seed, zlib.crc32(name.encode())]).spawn(runs)
    results = pd.DataFrame([run(design(rng), doses, rng) for rng in streams], dtype=float)
    rmse = (results.filter(like="error") ** 2).mean() ** 0.5
    return {
        **(100 * results.loc[:, :"at 0"].mean()).round(1),
        "width": round(results.width.mean(), 3),
        "rmse": round(rmse[:-1].mean(), 4),
        "rmse at 0": round(rmse.iloc[-1], 4),
        "CPU s": round(time.process_time() - start),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", help=f"any of {', '.join(DESIGNS)}; all by default")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for place, name in enumerate(options.designs or DESIGNS):
        line = simulate(name, options.runs, options.seed)
        if not place:
            print("design", *line, sep=" | ")
        print(name, *line.values(), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
