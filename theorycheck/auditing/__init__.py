"""Whether the conditions of the counterfactual bounds hold for a trained encoder."""

from theorycheck.auditing.result import Audit
from theorycheck.auditing.run import audit, audit_representation

__all__ = ["Audit", "audit", "audit_representation"]
