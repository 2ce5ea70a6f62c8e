from .model import IBEX as IBEX
from .network import Architecture as Architecture
from .state import load as load
