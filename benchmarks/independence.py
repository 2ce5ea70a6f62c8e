"""The power, level and speed of `independence_test`, beside hyppo's and dcor's tests.

python -m benchmarks.independence [power] [set_aside] [level] [speed]
"""

import inspect
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import theorycheck as tc
from benchmarks.information_laws import LAWS
from theorycheck.core.arrays import FloatArray
from theorycheck.core.confidence import LEVEL

PERMUTATIONS, RUNS = 199, 50


def tests() -> dict[str, Callable[[FloatArray, FloatArray], float]]:
    """Each gives a p-value. The peers take their fastest routes, which need no permutations."""
    import dcor
    from hyppo.independence import Dcorr, Hsic

    return {
        "ours": lambda z, t: tc.independence_test(z, t, PERMUTATIONS).p_value,
        "one kernel": lambda z, t: (
            tc.independence_test(z, t, PERMUTATIONS, bandwidth="median").p_value
        ),
        "hyppo Hsic": lambda z, t: Hsic().test(z, t, auto=True).pvalue,
        "hyppo Dcorr": lambda z, t: Dcorr().test(z, t, auto=True).pvalue,
        "dcor t-test": lambda z, t: dcor.independence.distance_correlation_t_test(z, t).pvalue,
    }


def rejections(samples: Iterable[Any]) -> pd.Series:
    pairs = ([np.c_[side].astype(float) for side in sample] for sample in samples)
    rows = [{name: test(*pair) <= LEVEL for name, test in tests().items()} for pair in pairs]
    return pd.DataFrame(rows).mean()


def show(title: str, shares: dict[str, pd.Series]) -> None:
    table = pd.DataFrame(shares).T
    print(
        title,
        pd.concat([table, table.mean().to_frame("mean").T]).round(3).to_string(),
        sep="\n",
        flush=True,
    )


def power() -> None:
    from hyppo.tools import SIMULATIONS

    np.random.seed(2)  # noqa: NPY002 (hyppo draws from it; lower seeds were used for tuning)
    for columns in (1, 5):
        shares = {}
        for name, draw in SIMULATIONS.items():
            noise = {"noise": True} if "noise" in inspect.signature(draw).parameters else {}
            shares[name] = rejections(draw(100, columns, **noise) for _ in range(RUNS))
        independent = shares.pop("multimodal_independence")
        show(f"hyppo's simulations, 100 rows, {columns} columns", shares)
        print("Under independence:", independent.to_dict())


def set_aside() -> None:
    """Laws that played no part in choosing the views, with 85% of the doses shuffled."""
    rng = np.random.default_rng(0)

    def weakened(law: Any) -> tuple[FloatArray, FloatArray]:
        z, t = law.sample(600, rng)
        return z, np.append(t[:90], rng.permutation(t[90:]))

    shares = {name: rejections(weakened(law) for _ in range(15)) for name, law in LAWS.items()}
    for dims, rho in [(1, 0.12), (8, 0.17), (128, 0.28)]:
        law = tc.JointGaussian.from_correlations([rho], dims)
        shares[f"linear in {dims}"] = rejections(law.sample(600, rng) for _ in range(15))
    show("Laws set aside, 600 rows", shares)


def level() -> None:
    rng = np.random.default_rng(0)
    draws = {
        "normal": lambda rows: rng.normal(size=rows),
        "Cauchy": lambda rows: rng.standard_cauchy(rows),
        "80% zeros": lambda rows: rng.exponential(size=rows) * (rng.random(rows) > 0.8),
        "three values": lambda rows: rng.integers(3, size=rows),
    }
    for name, draw in draws.items():
        for rows in (40, 400):
            found = [tc.independence_test(draw(rows), draw(rows), 99, s) for s in range(500)]
            print(name, rows, np.mean([test.p_value <= LEVEL for test in found]), flush=True)


def speed() -> None:
    """CPU seconds for one p-value, with our default of 999 permutations."""
    everyone = tests() | {"ours": lambda z, t: tc.independence_test(z, t).p_value}
    del everyone["one kernel"]
    for rows, d_z, d_t in [(100, 5, 5), (2000, 128, 1), (10_000, 5, 5), (100_000, 5, 5)]:
        law = tc.JointGaussian.from_correlations([0.5], d_z, d_t)
        z, t = law.sample(rows, np.random.default_rng(0))
        for name, test in everyone.items() if rows <= 10_000 else [("ours", everyone["ours"])]:
            test(z[:50], t[:50])  # the peers compile their kernels
            print(f"{rows:,} × {d_z} and {d_t}", name, seconds(partial(test, z, t)), flush=True)


def seconds(work: Callable[[], object]) -> str:
    started = time.process_time()
    work()
    return f"{time.process_time() - started:.3g} s"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (power, set_aside, level, speed):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with threadpool_limits(1):
                part()
