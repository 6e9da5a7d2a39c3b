"""How a unit ends, and what that means for the reports of its files."""

from collections.abc import Sequence
from typing import NamedTuple

from ingest.core.findings import Finding, doubt, doubts, notes
from ingest.core.model import Hold, Published, Unit
from ingest.core.value import replace
from ingest.lake.reports import holds
from ingest.mirror.report import FileReport, Outcome


class UnitOutcome(NamedTuple):
    """How a unit ends. `published` is the version that the lake is left with, if it is ours."""

    outcome: Outcome
    published: Published | None = None
    error: str | None = None
    findings: Sequence[Finding] = ()

    def applied_to(self, unit: Unit, reports: Sequence[FileReport]) -> list[FileReport]:
        findings = [*self.findings, *(self.published.findings if self.published else ())]
        if self.error and not doubts(findings):
            findings.append(doubt("failed", self.error))
        # What was a doubt on the way has been settled, or is told again with its remedy.
        told = {each.cause for each in findings}
        ended = [
            replace(
                report,
                state=self.outcome,
                error=self.error,
                findings=tuple(
                    dict.fromkeys(
                        [*(f for f in notes(report.findings) if f.cause not in told), *findings]
                    )
                ),
                outputs=list(self.published.outputs) if self.published else [],
            )
            for report in reports
        ]
        if not self.published:
            return ended
        # By name: when only an older file is left at the origin, these are not the same files.
        versions = zip(self.published.files, self.published.rows_by_file, strict=True)
        known = {file.name: (file, rows) for file, rows in versions}
        for position, listed in enumerate(unit.files):
            if listed.name in known:
                file, rows = known[listed.name]
                ended[position] = replace(
                    ended[position], sha256=file.sha256, bytes=file.size, rows=rows
                )
        return ended


def first_reports(unit: Unit) -> list[FileReport]:
    return [
        FileReport(source=file.url, bytes=file.size, findings=unit.findings) for file in unit.files
    ]


def held(hold: Hold, lake: str, unit: Unit) -> UnitOutcome:
    place = lake, unit.dataset, unit.name
    findings = holds.findings_of(hold, *place)
    return UnitOutcome("held", error=holds.text_of(hold, *place), findings=findings)
