"""CPU time and peak memory of the audit, of overlap and of the average curve.

    python benchmarks/audit_speed.py

Each case runs in a process of its own. Time includes the imports that the call sets off, and memory
includes the data and the libraries.
"""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import theorycheck as tc
from theorycheck.core.arrays import FloatArray


def sample(rows: int, columns: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Every column has a small part in the dose."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    index = x.sum(axis=1) / columns**0.5
    t = 0.5 * index + rng.normal(size=rows)
    return x, t, np.sin(t) + index + rng.normal(size=rows)


def audit(rows: int, columns: int, doses: int = 1) -> Callable[[], object]:
    import torch
    from torch import nn

    torch.manual_seed(0)
    encoder = nn.Sequential(nn.Linear(columns, 256), nn.SiLU(), nn.Linear(256, 128))
    x, t, y = sample(rows, columns)
    t = np.column_stack([t, np.random.default_rng(1).normal(size=(rows, doses - 1))])
    return lambda: tc.audit(encoder, x, t, lambda z, t: np.sin(t[:, 0]) + z[:, 0], y)


def overlap(rows: int, columns: int) -> Callable[[], object]:
    x, t, _ = sample(rows, columns)
    return lambda: tc.overlap(x, t)


def curve(rows: int, columns: int) -> Callable[[], object]:
    x, t, y = sample(rows, columns)
    return lambda: tc.average_dose_response(x, t, y, np.linspace(-2, 2, 65))


CASES = {
    "audit, 5,000 × 128 to 128, one dose": partial(audit, 5000, 128),
    "audit, 5,000 × 128 to 128, two doses": partial(audit, 5000, 128, doses=2),
    "audit, 50,000 × 128 to 128, one dose": partial(audit, 50_000, 128),
    "overlap, 10,000 × 4,000": partial(overlap, 10_000, 4000),
    "average curve, 10,000 × 30": partial(curve, 10_000, 30),
}


def measure(name: str) -> str:
    work = CASES[name]()
    start = time.process_time()
    work()
    seconds = time.process_time() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{name:<40}{seconds:6.1f} CPU s {megabytes:6.0f} MB"


if __name__ == "__main__":
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for line in pool.map(measure, CASES):
            print(line, flush=True)
