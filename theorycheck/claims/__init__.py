"""Families of laws, and the search for a law that breaks an inequality."""

from theorycheck.claims import families, samples
from theorycheck.claims.constants import BestConstant, best_constant
from theorycheck.claims.ranges import JointRange, joint_range
from theorycheck.claims.search import falsify
from theorycheck.claims.verdict import Verdict

__all__ = [
    "BestConstant",
    "JointRange",
    "Verdict",
    "best_constant",
    "falsify",
    "families",
    "joint_range",
    "samples",
]
