from .blend import Blend as Blend
from .loading import load as load
from .model import IBEX as IBEX
from .network import Architecture as Architecture
