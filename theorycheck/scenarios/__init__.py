"""Data generators that know their own truth."""

from theorycheck.scenarios.custom import Custom
from theorycheck.scenarios.drivers import DoseDrivers
from theorycheck.scenarios.errors import Draws, TrueErrors, draw_errors, true_mise
from theorycheck.scenarios.interface import Scenario
from theorycheck.scenarios.linear import LinearGaussian, LossyEncoder
from theorycheck.scenarios.nonlinear import Nonlinear, RealCovariates
from theorycheck.scenarios.population import Population

__all__ = [
    "Custom",
    "DoseDrivers",
    "Draws",
    "LinearGaussian",
    "LossyEncoder",
    "Nonlinear",
    "Population",
    "RealCovariates",
    "Scenario",
    "TrueErrors",
    "draw_errors",
    "true_mise",
]
