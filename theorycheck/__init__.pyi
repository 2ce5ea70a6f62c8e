from .results import Check as Check
from .results import Estimate as Estimate
