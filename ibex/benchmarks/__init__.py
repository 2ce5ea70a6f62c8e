"""Semi-synthetic benchmarks: covariates, with simulated treatments and outcomes (Appendix F)."""

from ibex.benchmarks.assignment import BetaAssignment, NearlyDeterministic
from ibex.benchmarks.benchmark import Benchmark
from ibex.benchmarks.catalogue import genes, icu, news
from ibex.benchmarks.covariates import prepare
from ibex.benchmarks.problem import Problem
from ibex.benchmarks.surfaces import Quadratic, Sine, TwoDoses

__all__ = [
    "Benchmark",
    "BetaAssignment",
    "NearlyDeterministic",
    "Problem",
    "Quadratic",
    "Sine",
    "TwoDoses",
    "genes",
    "icu",
    "news",
    "prepare",
]
