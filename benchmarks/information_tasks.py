"""Draw the 40 tasks of Czyż and others (2023) into a file, with their own CCA estimator's readings.

Their package needs an old JAX and NumPy 1, so this script runs in an environment of its own:

pip install benchmark-mi==0.1.3
pip install jax==0.4.28 jaxlib==0.4.28 equinox==0.11.4
pip install 'optax<0.2.3' 'chex<0.1.87' 'jaxtyping<0.2.34'
python benchmarks/information_tasks.py tasks.npz
"""

import sys
import time

import numpy as np

ROWS, SEEDS = 5000, (4, 5, 6)  # lower seeds were used for tuning


def main(path: str) -> None:
    import bmi

    arrays = {}
    for name, task in bmi.benchmark.BENCHMARK_TASKS.items():
        for seed in SEEDS:
            z, t = map(np.asarray, task.sample(ROWS, seed=seed))
            started = time.process_time()
            peer = bmi.estimators.CCAMutualInformationEstimator().estimate(z, t)
            parts = {
                "z": z,
                "t": t,
                "facts": [task.mutual_information, peer, time.process_time() - started],
            }
            arrays |= {f"{name}|{seed}|{key}": v for key, v in parts.items()}
    np.savez(path, **arrays)


if __name__ == "__main__":
    main(sys.argv[1])
