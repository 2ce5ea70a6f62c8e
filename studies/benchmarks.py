"""Tables 1 and 2: does IBEX estimate curves and choose doses better than nine other methods?"""

from typing import Any

from numpy.random import Generator

from studies.experiments.methods import METHODS, method_named
from studies.experiments.options import options_for
from studies.experiments.trial import QUICK, SETTINGS, run_trial
from studies.pages import benchmarks as page
from studies.pages.experiments import VARIABLES
from theorycheck.sweep import Study


def measure(
    benchmark: str,
    method: str,
    data: dict[str, Any],
    own: dict[str, type],
    budget: float,
    scored_units: int | None,
    rng: Generator,
) -> dict[str, Any]:
    return run_trial(data[benchmark], method_named(method, own), budget, scored_units, rng).results


study = Study(
    "benchmarks",
    axes={
        "benchmark": ["news", "icu", "genes"],
        "method": list(METHODS),
        "seed": range(10),
    },
    measure=measure,
    sections=page.SECTIONS,
    settings=SETTINGS,
    quick=QUICK,
    options=options_for("news", "icu", "genes"),
    variables=VARIABLES,
    title="Does IBEX beat its baselines?",
    answer=page.answer,
    introduction=page.INTRODUCTION,
    glossary=page.GLOSSARY,
)

if __name__ == "__main__":
    study.main()
