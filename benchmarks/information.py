"""How close `mutual_information` comes to the truth, at 5,000 rows.

python -m benchmarks.information [tasks.npz]

The file comes from benchmarks/information_tasks.py. Without it, only the laws set aside are run.
"""

import sys
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

import theorycheck as tc
from benchmarks.information_laws import LAWS
from theorycheck.core.arrays import FloatArray

ROWS, SEEDS = 5000, 3


def readings(z: FloatArray, t: FloatArray, **labels: object) -> Iterator[dict[str, object]]:
    for method in ("auto", "ksg"):
        started = time.process_time()
        estimate = tc.mutual_information(z, t, method)
        seconds = time.process_time() - started
        yield {**labels, "method": method, "seconds": seconds, **vars(estimate)}


def outside(path: str) -> Iterator[dict[str, object]]:
    with np.load(path) as arrays:
        for key in (key.removesuffix("|z") for key in arrays if key.endswith("|z")):
            (task, seed), (truth, peer, seconds) = key.split("|"), arrays[f"{key}|facts"]
            labels = {"task": task, "seed": seed, "truth": truth}
            yield {**labels, "method": "their CCA", "value": peer, "seconds": seconds}
            yield from readings(arrays[f"{key}|z"], arrays[f"{key}|t"], **labels)


def set_aside() -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(0)
    for task, law in LAWS.items():
        truth = law.information(rng)
        for seed in range(SEEDS):
            yield from readings(*law.sample(ROWS, rng), task=task, seed=seed, truth=truth)


def summarise(rows: Iterator[dict[str, object]]) -> None:
    runs = pd.DataFrame(rows).assign(error=lambda runs: (runs.value - runs.truth).abs())
    runs["right"] = runs.error <= np.maximum(0.05, 0.1 * runs.truth)
    totals = {"right": "sum", "error": "mean", "seconds": "sum"}
    print(runs.groupby(["method", "seed"]).agg(totals).round(4))
    ours = runs[runs.method == "auto"]
    covered = (ours.error < 2 * ours.standard_error)[ours.right].mean()
    print(f"Of the right readings, {covered:.0%} are within two standard errors.")
    by_task = runs.pivot_table("value", ["task", "truth"], "method")
    print(by_task.join(ours.groupby("task").view.agg(lambda v: v.mode()[0])).round(2).to_string())


if __name__ == "__main__":
    for path in sys.argv[1:]:
        summarise(outside(path))
    summarise(set_aside())
