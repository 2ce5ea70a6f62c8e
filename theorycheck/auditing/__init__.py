"""What held-out rows show of a trained model: its certificate, and the bounds' conditions."""

from theorycheck.auditing.certificate.result import Certificate
from theorycheck.auditing.certificate.run import certify
from theorycheck.auditing.result import Audit
from theorycheck.auditing.run import audit, audit_representation

__all__ = ["Audit", "Certificate", "audit", "audit_representation", "certify"]
