"""Data generators that know their own truth."""

from theorycheck.scenarios.custom import Custom
from theorycheck.scenarios.designs import DESIGNS, design
from theorycheck.scenarios.drivers import DoseDrivers
from theorycheck.scenarios.errors import Draws, TrueErrors, draw_errors, true_mise
from theorycheck.scenarios.generated.kinds import random
from theorycheck.scenarios.generated.like import like
from theorycheck.scenarios.generated.problem import Problem
from theorycheck.scenarios.interface import Rows, Scenario
from theorycheck.scenarios.linear import LinearGaussian, LossyEncoder
from theorycheck.scenarios.nonlinear import Nonlinear, RealCovariates
from theorycheck.scenarios.population import Population

__all__ = [
    "DESIGNS",
    "Custom",
    "DoseDrivers",
    "Draws",
    "LinearGaussian",
    "LossyEncoder",
    "Nonlinear",
    "Population",
    "Problem",
    "RealCovariates",
    "Rows",
    "Scenario",
    "TrueErrors",
    "design",
    "draw_errors",
    "like",
    "random",
    "true_mise",
]
