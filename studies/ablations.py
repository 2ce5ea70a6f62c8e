"""Table 3: what do IBEX's two penalties, its attention and its spline each contribute?"""

from typing import Any

from numpy.random import Generator

from studies.experiments.methods import IBEX, METHODS
from studies.experiments.options import options_for
from studies.experiments.trial import QUICK, SETTINGS, run_trial
from studies.pages import ablations as page
from studies.pages.experiments import VARIABLES
from theorycheck.sweep import Study

VARIANTS: dict[str, dict[str, Any]] = {
    "full": {},
    "bottleneck only": {"cs_weight": 0},
    "CS only": {"bottleneck_weight": 0},
    "no penalty": {"cs_weight": 0, "bottleneck_weight": 0},
    "weights of Table 3": {"cs_weight": 0.01, "bottleneck_weight": 0.1},
    "whitened CS": {"whiten": True},
    "no attention": {"attention": False},
    "no spline": {"spline": False},
}


def measure(
    benchmark: str,
    variant: str,
    data: dict[str, Any],
    budget: float,
    scored_units: int | None,
    rng: Generator,
) -> dict[str, Any]:
    method = METHODS[IBEX].but(**VARIANTS[variant])
    return run_trial(data[benchmark], method, budget, scored_units, rng).results


study = Study(
    "ablations",
    axes={"benchmark": ["icu"], "variant": list(VARIANTS), "seed": range(10)},
    measure=measure,
    sections=page.SECTIONS,
    settings=SETTINGS,
    quick=QUICK,
    options=options_for("icu", methods=False),
    paired=["variant"],
    variables=VARIABLES,
    title="Which parts of IBEX help?",
    answer=page.answer,
    introduction=page.INTRODUCTION,
    glossary=page.GLOSSARY,
)

if __name__ == "__main__":
    study.main()
