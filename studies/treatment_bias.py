"""Fig. 3: whose error grows least as doses crowd around each unit's best dose?"""

from dataclasses import replace
from typing import Any

from numpy.random import Generator

from studies.experiments.methods import CONSTANT, IBEX, method_named
from studies.experiments.options import options_for
from studies.experiments.trial import QUICK, SETTINGS, run_trial
from studies.pages import treatment_bias as page
from theorycheck.sweep import Study


def measure(
    benchmark: str,
    bias: float,
    method: str,
    data: dict[str, Any],
    own: dict[str, type],
    budget: float,
    scored_units: int | None,
    rng: Generator,
) -> dict[str, Any]:
    usual = data[benchmark]
    biased = replace(usual, assignment=replace(usual.assignment, bias=bias), published=None)
    return run_trial(biased, method_named(method, own), budget, scored_units, rng).results


study = Study(
    "treatment_bias",
    axes={
        "benchmark": ["news", "icu"],
        "bias": [0.0, 1.0, 3.0, 6.0, 10.0],
        "method": [IBEX, "DRNet-HSIC", "ACFR", CONSTANT],
        "seed": range(5),
    },
    measure=measure,
    sections=page.SECTIONS,
    settings=SETTINGS,
    quick=QUICK | {"bias": [0.0, 3.0, 10.0]},
    options=options_for("news", "icu"),
    paired=["bias", "method"],
    variables=page.VARIABLES,
    title="Does IBEX withstand biased assignment of doses?",
    answer=page.answer,
    introduction=page.INTRODUCTION,
    glossary=page.GLOSSARY,
)

if __name__ == "__main__":
    study.main()
