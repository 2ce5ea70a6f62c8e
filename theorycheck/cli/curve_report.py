"""What `theorycheck curve` works out, and the page and tables that it writes."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from theorycheck.auditing.page import balance_section, overlap_section
from theorycheck.causal.curve import sections, tables
from theorycheck.causal.curve.average import Analysis, analyse
from theorycheck.causal.curve.sample import Sample
from theorycheck.core.confidence import CONFIDENCE
from theorycheck.core.files import write_text
from theorycheck.report import Page, Section, csv_text, listing
from theorycheck.tables.roles import Roles

FILES = ("index.html", "average_curve.csv", "contrasts.csv", "balance.csv")
_ASSUMPTION = (
    "These are causal effects only if the covariates hold every confounder. No data can test that."
)
_NAMES_SHOWN = 20


@dataclass(frozen=True, eq=False)
class CurveReport:
    """The analysis of all rows, and the curves of all rows and of each subgroup."""

    data: Roles
    analysis: Analysis
    curves: dict[str, xr.Dataset]
    pairs: tables.Pairs
    subgroups_are_apart: bool
    seed: int

    @classmethod
    def fit(
        cls,
        data: Roles,
        doses: list[float] | None,
        pairs: tables.Pairs,
        confidence: float | None,
        seed: int,
    ) -> Self:
        if data["treatment"].shape[1] != 1:
            raise ValueError(f"treatment must be one column, not {listing(data['treatment'])}")
        limits = [data["lowest_dose"], data["highest_dose"]]
        x = pd.concat([data["covariates"], *limits], axis=1)
        lowest, highest = (None if side is None else list(side.columns) for side in limits)
        study = x.loc[:, ~x.columns.duplicated()], data["treatment"], data["outcome"]
        sample = Sample.read(*study, data["groups"], data["weights"], lowest, highest, data["by"])
        parts = {} if data["by"] is None else sample.subgroups()

        grid = np.union1d(doses or tables.round_doses(sample.t), pairs)
        options = grid, seed, CONFIDENCE if confidence is None else confidence
        analysis = analyse(sample, *options)
        curves = {label: analyse(part, *options).curve for label, part in parts.items()}
        are_apart = (pd.Series(sample.by).groupby(sample.units.labels).nunique() == 1).all()
        pairs = pairs or tables.quartile_pair(analysis.curve, sample.t)
        return cls(
            data, analysis, {tables.ALL_ROWS: analysis.curve, **curves}, pairs, are_apart, seed
        )

    def page(self, source: str) -> Page:
        (curve, overlap, readings), data = self.analysis, self.data
        dose, outcome = data["treatment"].columns[0], data["outcome"].name
        parts = [
            sections.curve_section(curve, dose, outcome),
            sections.contrast_section(curve, self.pairs),
        ]
        if data["by"] is not None:
            names = data["by"].name, dose, outcome
            parts.append(
                sections.subgroup_section(self.curves, self.pairs, names, self.subgroups_are_apart)
            )
        weighted = (
            [] if data["weights"] is None else [f"They are weighted by {data['weights'].name}."]
        )
        counts = " ".join([str(data.count), *weighted, *sections.design_findings(curve)])
        rows = Section("The rows", findings=counts, tables=[sections.reading_table(readings)])
        more = [f"{len(readings) - _NAMES_SHOWN:,} more"] * (len(readings) > _NAMES_SHOWN)
        return Page(
            f"How {outcome} responds to {dose}",
            [
                f"From {source}, adjusted for {listing([*readings][:_NAMES_SHOWN] + more)}.",
                _ASSUMPTION,
            ],
            [*parts, overlap_section(overlap), rows, balance_section(overlap)],
            glossary=sections.GLOSSARY,
            provenance={"Seed": str(self.seed), "Version": f"theorycheck {version('theorycheck')}"},
        )

    def save(self, page: Page, folder: Path) -> None:
        page.save(folder, companions=False)
        frames = (
            tables.curve_table(self.curves),
            tables.contrast_table(self.curves, self.pairs),
            tables.balance_table(self.analysis.overlap.balance),
        )
        for name, frame in zip(FILES[1:], frames, strict=True):
            write_text(folder / name, csv_text(frame))
