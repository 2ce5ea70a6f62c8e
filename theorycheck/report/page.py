"""A whole report, and what it opens with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from theorycheck.report.content import Chart, Section

_LEAD_FINDINGS = 3


@dataclass(frozen=True)
class Page:
    """A whole report. It opens with one sentence, its first chart and at most three findings.

    That sentence is `answer`, or else the first chart's title. `alerts` are for faults that make
    even the answer doubtful, and stand above it. `provenance` stands at the foot.
    """

    title: str
    introduction: Sequence[str]
    sections: Sequence[Section]
    alerts: Sequence[str] = ()
    glossary: Mapping[str, str] = field(default_factory=dict)
    provenance: Mapping[str, str] = field(default_factory=dict)
    answer: str = ""

    @property
    def lead_chart(self) -> Chart | None:
        return next((chart for section in self.sections for chart in section.charts), None)

    @property
    def lead_sentence(self) -> str:
        title = self.lead_chart and f"{self.lead_chart.title.removesuffix('.')}."
        return self.answer or title or next(iter(self._ranked_findings()), "")

    @property
    def lead_findings(self) -> list[str]:
        """The others stay in their sections."""
        others = [text for text in self._ranked_findings() if text != self.lead_sentence]
        return others[:_LEAD_FINDINGS]

    def _ranked_findings(self) -> list[str]:
        """Each section's first, then each one's second, and so on."""
        tiers = zip_longest(*(section.findings for section in self.sections))
        return [finding for tier in tiers for finding in tier if finding]

    def save(self, folder: str | Path, *, companions: bool = True) -> Path:
        """Write a self-contained index.html, and return its path.

        Its companions are README.md, figures/ and tables/.
        """
        from theorycheck.report.writing import write_page

        return write_page(self, self.sections, Path(folder), companions)
