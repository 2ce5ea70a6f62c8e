"""Time and peak memory of the audit, the certificate, overlap and the average curve.

    python benchmarks/audit_speed.py

Each case runs in a process of its own. Memory includes the data and the libraries. Time is by the
clock, with the default threads and again with one, so run it on an idle machine.
"""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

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


def certify(rows: int, columns: int) -> Callable[[], object]:
    x, t, y = sample(rows, columns)
    return lambda: tc.certify(lambda x, t: np.sin(t), x, t, y)


def overlap(rows: int, columns: int) -> Callable[[], object]:
    x, t, _ = sample(rows, columns)
    return lambda: tc.overlap(x, t)


def curve(rows: int, columns: int) -> Callable[[], object]:
    x, t, y = sample(rows, columns)
    return lambda: tc.average_dose_response(x, t, y, np.linspace(-2, 2, 65))


CASES = {
    "audit, 1,000 × 100": partial(audit, 1000, 100),
    "audit, 5,000 × 128": partial(audit, 5000, 128),
    "audit, 50,000 × 128": partial(audit, 50_000, 128),
    "certify, 2,000 × 5": partial(certify, 2000, 5),
    "certify, 5,000 × 128": partial(certify, 5000, 128),
    "certify, 50,000 × 128": partial(certify, 50_000, 128),
    "overlap, 1,000 × 100": partial(overlap, 1000, 100),
    "average curve, 1,000 × 100": partial(curve, 1000, 100),
}


def measure(name: str) -> str:
    work = CASES[name]()
    CASES[name].func(100, 3)()  # so that no import is timed
    seconds = []
    for threads in (None, 1):
        with threadpool_limits(threads):
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{name:<30}{seconds[0]:6.2f} s {seconds[1]:6.2f} s on one thread {megabytes:6.0f} MB"


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for line in pool.map(measure, CASES):
            print(line, flush=True)
