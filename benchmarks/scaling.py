"""Time and memory at a usual size and at ten times that. Each case has a process of its own.

python -m benchmarks.scaling
"""

import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

import theorycheck as tc
from benchmarks.audit_speed import audit, sample
from ibex import IBEX


def table(rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    x, t, y = sample(rows, 30)
    return pd.DataFrame(x).add_prefix("x").assign(dose=t), y


def auditing(rows: int) -> Callable[[], object]:
    audit(200, 8)()  # so that imports are not counted
    return audit(rows, 128)


def fitting(rows: int) -> Callable[[], object]:
    IBEX("dose", steps=5).fit(*table(100))
    data = table(rows)
    return lambda: IBEX("dose").fit(*data)


def predicting(rows: int) -> Callable[[], object]:
    model, new = IBEX("dose", steps=20).fit(*table(1000)), table(rows)[0]
    return lambda: model.dose_response(new, np.linspace(-2, 2, 129))


def running(cells: int) -> Callable[[], object]:
    def run(count: int) -> None:
        study = tc.Study("trivial", {"seed": range(count)}, lambda rng: {"draw": rng.normal()})
        with tempfile.TemporaryDirectory() as folder:
            study.run(folder, jobs=1)

    run(1)
    return lambda: run(cells)


CASES = {
    "`audit`, 128-wide encoder": (auditing, 5000, "rows"),
    "`IBEX.fit`, 30 covariates": (fitting, 4000, "rows"),
    "`dose_response`, 129 doses": (predicting, 1000, "rows"),
    "The runner, trivial cells": (running, 500, "cells"),
}


def measure(name: str, size: int) -> str:
    """CPU seconds, and the most resident memory that the work added, sampled 50 times a second."""
    with threadpool_limits(1):
        work, process, done = CASES[name][0](size), psutil.Process(), threading.Event()
        memory = [process.memory_info().rss]

        def watch() -> None:
            while not done.wait(0.02):
                memory.append(process.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        started = time.process_time()
        work()
        done.set()
    return f"{time.process_time() - started:.1f} s, {(max(memory) - memory[0]) / 1e6:.0f} MB"


if __name__ == "__main__":
    print("| Work | Usual size | At that size | At ten times that |\n|---|---|---|---|")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for name, (_, size, unit) in CASES.items():
            usual, tenfold = pool.map(measure, [name] * 2, [size, 10 * size])
            print(f"| {name} | {size:,} {unit} | {usual} | {tenfold} |", flush=True)
