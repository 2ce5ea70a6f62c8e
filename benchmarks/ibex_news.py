"""IBEX and Blend on the paper's News benchmark: error, CPU time and peak memory.

    python benchmarks/ibex_news.py SEEDS FOLDER...

Each folder holds the authors' train.npy, test.npy and v_vector.npy.
"""

import resource
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ibex import IBEX, Blend
from theorycheck.risk import mise, policy_error

DOSES = np.linspace(0, 1, 129)


def measure(folder: Path, seed: int) -> Iterator[dict[str, object]]:
    train, test, v = (np.load(folder / f"{name}.npy") for name in ("train", "test", "v_vector"))
    level, numerator, denominator = (test[:, :-2] @ v.T).T[..., None]
    truth = 10 * (level + np.sin(np.pi * DOSES * numerator / denominator))
    for method in (IBEX, Blend):
        start = time.process_time()
        model = method(random_state=seed).fit(train[:, :-1], train[:, -1])
        seconds = time.process_time() - start
        surface = model.dose_response(test[:, :-1], DOSES)
        yield {
            "method": method.__name__,
            "root_mise": mise(truth, surface, DOSES) ** 0.5,
            "root_policy_error": policy_error(truth, surface, goal="max") ** 0.5,
            "held_out_rmse": model.held_out_rmse_,
            "cpu_seconds": seconds,
            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            **model.selection_.chosen,
        }


if __name__ == "__main__":
    for folder in map(Path, sys.argv[2:]):
        runs = pd.DataFrame(
            run for seed in range(int(sys.argv[1])) for run in measure(folder, seed)
        )
        summary = runs.select_dtypes("number").groupby(runs.method).agg(["mean", "sem"]).T
        print(folder.name, runs.round(3).to_string(), summary.round(3).to_string(), sep="\n")
        sys.stdout.flush()
