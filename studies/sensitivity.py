"""Figs. 6 and 7: how much do IBEX's errors depend on the weights of its penalties?"""

from typing import Any

from numpy.random import Generator

from studies.experiments.methods import IBEX, METHODS
from studies.experiments.options import options_for
from studies.experiments.trial import QUICK, SETTINGS, run_trial
from studies.pages import sensitivity as page
from theorycheck.sweep import Study

# Fig. 6 varies each penalty with the other switched off. Fig. 7 keeps both.
HELD: dict[str, dict[str, float]] = {
    "bottleneck_weight": {"cs_weight": 0},
    "cs_weight": {"bottleneck_weight": 0},
    "log_det_weight": {},
}
TRAINING_SHARE = 1 / 3  # as in the paper, which gives these figures 1,000 of its 3,000 epochs


def measure(
    benchmark: str,
    parameter: str,
    weight: float,
    data: dict[str, Any],
    budget: float,
    scored_units: int | None,
    rng: Generator,
) -> dict[str, Any]:
    method = METHODS[IBEX].but(**HELD[parameter], **{parameter: weight})
    return run_trial(data[benchmark], method, TRAINING_SHARE * budget, scored_units, rng).results


study = Study(
    "sensitivity",
    axes={
        "benchmark": ["icu"],
        "parameter": list(HELD),
        "weight": [0.0, 0.001, 0.01, 0.1, 0.3],
        "seed": range(5),
    },
    measure=measure,
    sections=page.SECTIONS,
    settings=SETTINGS,
    quick=QUICK | {"weight": [0.0, 0.01, 0.3]},
    options=options_for("icu", methods=False),
    paired=["parameter", "weight"],
    variables=page.VARIABLES,
    title="How sensitive is IBEX to the weights of its penalties?",
    answer=page.answer,
    introduction=page.INTRODUCTION,
    glossary=page.GLOSSARY,
)

if __name__ == "__main__":
    study.main()
