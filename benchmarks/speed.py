"""Each estimator beside its baseline, at equal threads, with a check that the answers agree.

python -m benchmarks.speed [NAME...]
"""

import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import theorycheck as tc
from theorycheck.core.arrays import FloatArray
from theorycheck.divergences.estimators.gram import upper_tiles


class Row(NamedTuple):
    work: str
    seconds: float
    result: str


def timed(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The shortest wall time of a few calls, and the answer."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - started)
    return min(times), answer


def faster(work: str, ours: float, theirs: float, peer: str) -> Row:
    result = f"{theirs / ours:.3g} × as fast as {peer} ({theirs:.3g} s)"
    return Row(work, ours, result)


def sample(rows: int, d_z: int, d_t: int, rho: float = 0.5) -> tuple[FloatArray, FloatArray]:
    return tc.JointGaussian.from_correlations([rho], d_z, d_t).sample(
        rows, np.random.default_rng(0)
    )


def equation_26() -> Iterator[Row]:
    z, t = sample(10_000, 128, 1)
    estimate = partial(tc.cs_dependence, z, t, (16.0, 1.0))

    def dense() -> float:
        k, q = (np.exp(cdist(u, u, "sqeuclidean") / -2) for u in (z / 16, t))
        cross = k.mean(axis=0) @ q.mean(axis=0) / len(k)
        return float(np.log((k * q).mean() * k.mean() * q.mean() / cross**2))

    def floor() -> None:
        left, right = z / 16, z / 16
        for down, across in upper_tiles(len(z)):
            tile = left[down] @ right[across].T
            np.exp(tile, out=tile)

    (ours, answer), (theirs, expected) = timed(estimate, 5), timed(dense, 1)
    assert_allclose(answer.value, expected, rtol=1e-8)
    work = "Eq. 26, 10,000 × 128"
    yield faster(work, ours, theirs, "dense SciPy")
    least = timed(floor, 5)[0]
    yield Row(work, ours, f"{ours / least:.2f} × the floor ({least:.2f} s)")
    tracemalloc.start()
    estimate()
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    yield Row(work, ours, f"{megabytes:.0f} MB")
    with threadpool_limits(2):
        on_two, again = timed(estimate, 5)
    assert again.value == answer.value
    yield faster(f"{work}, two cores", on_two, ours, "one core")


def million_rows() -> Iterator[Row]:
    for dims in (1, 2):
        z, t = sample(1_000_000, dims, 1)
        tenth = timed(partial(tc.cs_dependence, z[:100_000], t[:100_000], (1.0, 1.0)))[0]
        whole, estimate = timed(partial(tc.cs_dependence, z, t, (1.0, 1.0)))
        limit = tc.JointGaussian.from_correlations([0.5], dims).smoothed(1, 1).cs
        assert_allclose(estimate.value, limit, rtol=0.02)
        result = f"{whole / tenth:.1f} × a tenth's time; error ≤ {estimate.approximation_error:.0e}"
        yield Row(f"Eq. 26, a million rows, d_z = {dims}", whole, result)


def joints() -> Iterator[Row]:
    import torch
    from torch.distributions import MultivariateNormal, kl_divergence

    torch.set_num_threads(1)
    roots = np.random.default_rng(0).normal(size=(500, 130, 260))
    stack = np.tile(roots @ roots.mT / 260, (20, 1, 1))

    def here() -> FloatArray:
        joint = tc.JointGaussian(stack, treatment_dims=2)
        return np.array([joint.cs, joint.kl])

    def by_torch(cov: torch.Tensor) -> torch.Tensor:
        product, mean = cov.clone(), torch.zeros(130, dtype=cov.dtype)
        product[:, :128, 128:] = product[:, 128:, :128] = 0
        p, q, both = (MultivariateNormal(mean, c) for c in (cov, product, (cov + product) / 2))
        return torch.stack([2 * both.entropy() - p.entropy() - q.entropy(), kl_divergence(p, q)])

    ours, answer = timed(here, 2)
    batches = torch.from_numpy(stack).split(1000)
    theirs, expected = timed(lambda: torch.hstack([by_torch(batch) for batch in batches]), 1)
    assert_allclose(answer, expected, rtol=1e-8)
    yield faster("CS and KL, 10,000 joints of 130", ours, theirs, "torch.distributions")


def neighbours() -> Iterator[Row]:
    from sklearn.feature_selection import mutual_info_regression

    z, t = sample(10_000, 1, 1)
    ours, estimate = timed(partial(tc.mutual_information, z, t, "ksg"), 9)
    theirs, expected = timed(partial(mutual_info_regression, z, t[:, 0], random_state=0), 9)
    assert_allclose(estimate.value, expected, atol=0.003)
    yield faster("KSG, 10,000 rows", ours, theirs, "scikit-learn")


def help_screens() -> Iterator[Row]:
    from studies.__main__ import all_studies

    def python(*arguments: str) -> float:
        command = [sys.executable, *arguments]
        return timed(partial(subprocess.run, command, check=True, capture_output=True))[0]

    modules = ["theorycheck audit", "ibex fit", "ibex predict", "ibex audit", "studies"]
    modules += [f"studies.{study.name}" for study in all_studies()]
    slowest = max(python("-m", *module.split(), "--help") for module in modules)
    yield faster("The slowest --help", slowest, python("-c", "import torch"), "import torch")


BENCHMARKS = [equation_26, million_rows, joints, neighbours, help_screens]

if __name__ == "__main__":
    print("| Work | Seconds | Result |\n|---|--:|---|")
    for benchmark in BENCHMARKS:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with threadpool_limits(1):
                for work, seconds, result in benchmark():
                    print(f"| {work} | {seconds:.3g} | {result} |", flush=True)
