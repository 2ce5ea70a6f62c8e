"""CPU seconds of reading a table and of asking a fitted model, each beside a yardstick."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def read(reader: str, path: str) -> None:
    from theorycheck.tables import read_table

    spent = seconds(
        lambda: {"read_table": read_table, "pandas.read_csv": pd.read_csv}[reader](path)
    )
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    print(f"  {reader}: {spent:.2f} s, {int(peak) / 1024:,.0f} MB", flush=True)


def reading() -> None:
    """Each reader runs in a process of its own, so that the peak of memory is its own."""
    for rows, columns in [(10_000, 4000), (500_000, 20), (1000, 20)]:
        with tempfile.TemporaryDirectory() as folder:
            path, block = Path(folder) / "table.csv", min(rows, 500)
            table = pd.DataFrame(np.random.default_rng(0).normal(size=(block, columns)))
            header, body = table.add_prefix("x").round(6).to_csv(index=False).split("\n", 1)
            path.write_text(f"{header}\n{body * (rows // block)}")
            print(f"{rows:,} × {columns:,}", flush=True)
            for reader in ("pandas.read_csv", "read_table"):
                subprocess.run([sys.executable, __file__, "read", reader, path], check=True)


def asking() -> None:
    import ibex

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(20_000, 10))).add_prefix("x")
    table["dose"] = table.x0 / 2 + rng.normal(size=len(table))
    y = np.sin(table.dose + table.x1) + table.x0 * table.x2 + rng.normal(0, 0.5, len(table))
    doses = np.linspace(-3, 3, 129)
    for model in (ibex.IBEX("dose"), ibex.Blend("dose")):
        jobs = {
            "fit, 500 rows": lambda m=model: m.fit(table[:500], y[:500]),
            "dose_response, 1,000 × 129": lambda m=model: m.dose_response(table[:1000], doses),
            "best_treatment, 20,000 rows": lambda m=model: m.best_treatment(table, "max"),
        }
        for name, job in jobs.items():
            print(f"{type(model).__name__}.{name}: {seconds(job):.2f} s", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:2] or ["reading", "asking"]:
        {"read": read, "reading": reading, "asking": asking}[part](*sys.argv[2:])
