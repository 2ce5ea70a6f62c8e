"""Blend, its network and five perceptrons on the paper's gene benchmark: √MISE.

python benchmarks/ibex_genes.py TABLE [--seeds 31 32 ...]
"""

import argparse

import numpy as np
import pandas as pd

from ibex import Blend
from ibex.baselines import MLP
from ibex.benchmarks import genes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(31, 37))
    options, results = parser.parse_args(), []
    benchmark = genes(options.table)
    for seed in options.seeds:
        problem = benchmark.draw(np.random.default_rng(seed))
        settings = problem.roles | {"conditional_support": False, "random_state": seed}
        blend, perceptrons = (
            model.fit(problem.train, problem.y)
            for model in (Blend(**settings), MLP(members=None, **settings))
        )
        surfaces = {"Blend": problem.surface(blend), "Perceptrons": problem.surface(perceptrons)}
        blend.predictor_ = blend.ensemble_
        surfaces["IBEX"] = problem.surface(blend)
        results.append({name: problem.score(each)["root_mise"] for name, each in surfaces.items()})
        print(seed, results[-1], flush=True)
    print(pd.DataFrame(results).agg(["mean", "sem"]).round(3))


if __name__ == "__main__":
    main()
