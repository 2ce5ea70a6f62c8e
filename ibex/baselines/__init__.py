"""The methods that the paper compares IBEX with, on IBEX's own interface."""

from ibex.baselines.acfr import ACFR
from ibex.baselines.drnet import DRNet
from ibex.baselines.giks import GIKS
from ibex.baselines.gps import GPS
from ibex.baselines.mlp import MLP
from ibex.baselines.scigan import SCIGAN
from ibex.baselines.vcnet import VCNet

__all__ = ["ACFR", "GIKS", "GPS", "MLP", "SCIGAN", "DRNet", "VCNet"]
