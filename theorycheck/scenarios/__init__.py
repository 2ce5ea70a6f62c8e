"""Data generators that know their own truth."""

from theorycheck.scenarios.drivers import DoseDrivers
from theorycheck.scenarios.errors import TrueErrors, true_errors, true_mise
from theorycheck.scenarios.interface import Divergences, Predictor, Scenario
from theorycheck.scenarios.linear import LinearGaussian
from theorycheck.scenarios.nonlinear import Nonlinear, RealCovariates
from theorycheck.scenarios.population import Population

__all__ = [
    "Divergences",
    "DoseDrivers",
    "LinearGaussian",
    "Nonlinear",
    "Population",
    "Predictor",
    "RealCovariates",
    "Scenario",
    "TrueErrors",
    "true_errors",
    "true_mise",
]
