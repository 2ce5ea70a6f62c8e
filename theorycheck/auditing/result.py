"""An audit's results, as text, JSON, a cube and a page."""

import math
import textwrap
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from theorycheck.auditing.checks.losses import ErrorInterval
from theorycheck.auditing.standing import BoundStanding
from theorycheck.causal.support import Overlap
from theorycheck.core.results import Check

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1
IGNORABILITY = (
    "Ignorability cannot be tested: no data can show that the covariates hold every confounder, "
    "and every causal reading of these results assumes that they do."
)


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The six checks, each bound's standing, and the interval for the counterfactual error.

    `figures` holds the numbers behind the checks. `loss_cap` is None if there was no loss to cap.
    """

    checks: dict[str, Check]
    bounds: dict[str, BoundStanding]
    interval: ErrorInterval
    figures: dict[str, float]
    loss_cap: float | None
    overlap: Overlap
    settings: dict[str, Any]

    def __repr__(self) -> str:
        cap = "" if self.loss_cap is None else f" = {self.loss_cap:.4g}"
        bounds = [
            f"bounds on the gap, in units of C{cap}: the estimate and its upper 95% limit",
            *(f"  {bound}" for bound in self.bounds.values()),
        ]
        reason = textwrap.indent(textwrap.fill(self.interval.reason, 94), "  ")
        return "\n\n".join(
            [
                *map(str, self.checks.values()),
                "\n".join(bounds),
                f"{self.interval}\n{reason}",
                textwrap.fill(IGNORABILITY, 96),
            ]
        )

    def to_json(self) -> dict[str, Any]:
        """Plain values for `json.dumps`. A figure that is missing or infinite becomes None."""
        return _finite(
            {
                "format_version": FORMAT_VERSION,
                "checks": {name: asdict(check) for name, check in self.checks.items()},
                "bounds": {name: asdict(bound) for name, bound in self.bounds.items()},
                "loss_cap": self.loss_cap,
                "counterfactual_error": asdict(self.interval),
                "figures": self.figures,
                "ignorability": IGNORABILITY,
                "settings": self.settings,
            }
        )

    def to_xarray(self) -> "xr.Dataset":
        """A cube over `check` and `bound`, with the same variables for every audit."""
        from theorycheck.auditing.cube import audit_cube

        return audit_cube(self)

    def save(self, folder: str | Path) -> Path:
        """Write audit.txt, audit.json, cube.nc and index.html, and return the page's path."""
        from theorycheck.auditing.folder import write_audit
        from theorycheck.auditing.page import audit_page

        return write_audit(self, audit_page(self), Path(folder))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
