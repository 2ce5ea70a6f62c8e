"""Families of laws, and the search for a law that breaks an inequality."""

from theorycheck.claims import families
from theorycheck.claims.search import falsify
from theorycheck.claims.verdict import Verdict

__all__ = ["Verdict", "falsify", "families"]
