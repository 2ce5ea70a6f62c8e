"""The audit of an ensemble: each member with its own head, on rows that it never saw."""

import json
import textwrap
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ibex.coding import TableCoding
from ibex.fitting.ensemble import Ensemble
from theorycheck.auditing import Audit, audit_representation
from theorycheck.auditing.folder import write_audit
from theorycheck.auditing.page import GLOSSARY, audit_sections
from theorycheck.auditing.result import FORMAT_VERSION, IGNORABILITY
from theorycheck.causal.support import MIN_ROWS
from theorycheck.core.arrays import FloatArray, IntArray
from theorycheck.core.results import Check
from theorycheck.report import Page, Section, Table

_GRAVEST_FIRST = ("fails", "undetermined", "not_rejected", "holds")


@dataclass(frozen=True, eq=False, repr=False)
class EnsembleAudit:
    """One `Audit` per member. Their bounds and intervals are about that member, not the average."""

    members: list[Audit]

    @property
    def checks(self) -> dict[str, Check]:
        """Each check as the middle member has it, when members are ranked by their verdicts.

        So a check fails if it fails for half of the members. Failing it for any one of five would
        turn a 5% test into a 23% test.
        """
        return {
            name: _middle([member.checks[name] for member in self.members])
            for name in self.members[0].checks
        }

    def __repr__(self) -> str:
        verdicts = self._by_member().set_index("Result").to_string(index_names=False)
        parts = [*map(str, self.checks.values()), verdicts, textwrap.fill(IGNORABILITY, 96)]
        return "\n\n".join(parts)

    def to_json(self) -> dict[str, Any]:
        """Plain values for `json.dumps`."""
        return {
            "format_version": FORMAT_VERSION,
            "checks": replace(self.members[0], checks=self.checks).to_json()["checks"],
            "ignorability": IGNORABILITY,
            "members": [member.to_json() for member in self.members],
        }

    def to_xarray(self) -> xr.Dataset:
        """The members' cubes, along the dimension `member`."""
        cubes = [member.to_xarray() for member in self.members]
        cube = xr.concat(cubes, pd.RangeIndex(len(cubes), name="member"), data_vars="all")
        return cube.assign_attrs(settings=json.dumps([each.settings for each in self.members]))

    def section(self) -> Section:
        """The verdicts of all members, for a page."""
        checks = self.checks.values()
        findings = [
            f"{status.replace('_', ' ').capitalize()}: {', '.join(names)}."
            for status in _GRAVEST_FIRST
            if (names := [check.name for check in checks if check.status == status])
        ]
        return Section(
            "The conditions of the error bounds",
            findings=f"The conditions of the error bounds. {' '.join(findings)}",
            text=[f"{c.name} ({c.status.replace('_', ' ')}). {c.reason}" for c in checks],
            tables=[Table("members", "Each member's audit", self._by_member())],
            method=(
                "Each member of the ensemble is audited with its own head, on rows that it was "
                "not trained on. A check's verdict and figures are those of the middle member. "
                "Bounds are on the gap, in units of C, at their upper 95% limit."
            ),
        )

    def save(self, folder: str | Path) -> Path:
        """Write audit.txt, audit.json, cube.nc and index.html, and return the page's path."""
        details = [
            replace(section, title=f"Member {at}: {section.title.lower()}", findings=(), method=())
            for at, member in enumerate(self.members)
            for section in audit_sections(member, f"member_{at}")
        ]
        introduction = "Do the conditions of the counterfactual error bounds hold for this model?"
        sections = [self.section(), *details]
        page = Page("Audit of a model", [introduction], sections, [IGNORABILITY], GLOSSARY)
        return write_audit(self, page, Path(folder))

    def _by_member(self) -> pd.DataFrame:
        columns = {f"Member {at}": _verdicts(member) for at, member in enumerate(self.members)}
        return pd.DataFrame(columns).rename_axis("Result").reset_index()


def audit_members(
    ensemble: Ensemble,
    coding: TableCoding,
    table: pd.DataFrame,
    y: FloatArray,
    unseen: list[IntArray],
    loss_cap: float | None,
    seed: int,
) -> EnsembleAudit:
    """Audit member i on the rows `unseen[i]`."""
    if (fewest := min(map(len, unseen))) < MIN_ROWS:
        raise ValueError(
            f"an audit needs {MIN_ROWS} rows that a member was not trained on, and the table has "
            f"only {fewest}. Audit the model on new rows."
        )
    audits = []
    for member, rows in enumerate(unseen):
        x, treatments = (
            coding.covariates_of(table).iloc[rows],
            coding.treatments.read(table.iloc[rows]),
        )
        z = ensemble.encode(coding.features(x))
        prediction = ensemble.outcomes(z, coding.treatments.transform(treatments))[member]
        doses = pd.DataFrame(treatments.doses, columns=coding.treatments.dose_columns)
        labels = coding.treatments.labels(treatments)
        audits.append(
            audit_representation(
                z[member], doses, x, prediction, y[rows], loss_cap, seed, treatment_type=labels
            )
        )
    return EnsembleAudit(audits)


def _middle(checks: list[Check]) -> Check:
    ranked = sorted(checks, key=lambda c: (_GRAVEST_FIRST.index(c.status), np.nan_to_num(c.value)))
    middle = ranked[(len(ranked) - 1) // 2]
    if len(checks) == 1:
        return middle
    count = Counter(check.status for check in checks)[middle.status]
    return replace(middle, reason=f"{middle.reason} ({count} of {len(checks)} members agree.)")


def _verdicts(audit: Audit) -> dict[str, str]:
    interval = audit.interval
    limits = f"{interval.lower:.3g} to {interval.upper:.3g}"
    return {
        "rows audited": f"{audit.settings['rows']:,}",
        **{name: check.status for name, check in audit.checks.items()},
        **{
            f"bound {name}": f"{bound.upper:.3g}·C"
            if bound.standing == "conditional"
            else bound.standing
            for name, bound in audit.bounds.items()
        },
        "counterfactual error": limits if interval.status == "estimated" else interval.status,
    }
