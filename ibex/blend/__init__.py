"""IBEX beside three plain models, combined by their out-of-fold errors."""

from ibex.blend.model import Blend

__all__ = ["Blend"]
