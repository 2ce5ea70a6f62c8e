"""The CPU time of `read_table` against that of `pandas.read_csv`, on files of many shapes.

python -m benchmarks.reading
"""

import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import theorycheck as tc


def tables() -> Iterator[tuple[str, pd.DataFrame]]:
    rng = np.random.default_rng(0)

    def normal(rows: int, columns: int) -> pd.DataFrame:
        return pd.DataFrame(rng.normal(size=(rows, columns)).round(6)).add_prefix("x")

    yield "3,000 × 2,500", normal(3000, 2500)
    yield "200 × 20,000", normal(200, 20_000)
    yield "500,000 × 10", normal(500_000, 10)
    table = normal(3000, 1000)
    yield "3,000 × 1,000, whole numbers", (9 * table).astype(int)
    yield "3,000 × 1,000, in the hundreds", (500 + 100 * table).round(2)
    yield "3,000 × 1,000, 5% gaps", table.mask(rng.random(table.shape) < 0.05)
    wards = rng.choice(["north", "south", "east"], (2, 300_000))
    yield "300,000 × 12, with text", normal(300_000, 10).assign(ward=wards[0], home=wards[1])
    yield "1,000 × 20", normal(1000, 20)


def seconds(read: Callable[[Path], object], path: Path) -> float:
    return min(timeit.repeat(partial(read, path), timer=time.process_time, number=1, repeat=3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables():
            table.to_csv(path, index=False)
            ours, theirs = seconds(tc.read_table, path), seconds(pd.read_csv, path)
            print(f"| {name} | {ours:.3f} | {ours / theirs:.1f} |", flush=True)
