"""Coverage and tightness of the certificate, on random problems or on the named designs.

python -m benchmarks.certificate [DESIGN ...] [--rows N ...] [--runs N] [--seed N]
"""

import argparse

import theorycheck as tc


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", help="names in tc.scenarios.DESIGNS; else random")
    parser.add_argument("--rows", type=int, nargs="+", default=[2000])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    for name in options.designs or ["any"]:
        scenarios = name if name == "any" else tc.scenarios.design(name)
        asked = options.rows, options.runs, "counterfactual_error", options.seed
        cube = tc.validate({name: tc.certify}, scenarios, *asked, search=False, jobs=options.jobs)
        wide = cube.run_missed.where(cube.run_traits.str.contains("columns: over 60"))
        figures = cube[["coverage", "declined", "failures"]].assign(
            median_ratio=cube.run_upper_ratio.median(["task", "run"]),
            coverage_if_wide=1 - wide.mean(["task", "run"]),
        )
        print(figures.to_dataframe().round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
