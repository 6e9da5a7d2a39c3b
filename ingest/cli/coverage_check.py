"""`ingest coverage --check`: only what is wrong, and an exit status for a monitor."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ingest.cli.output import print_json, say
from ingest.core.findings import texts
from ingest.core.text import plural

if TYPE_CHECKING:
    from ingest.lake.reports.coverage import Coverage

Check = Annotated[
    bool,
    Option("--check", help="Exit 1 if anything is held, failed, doubled, damaged or late."),
]
ConfigFile = Annotated[
    Path | None,
    Option(
        "--config",
        metavar="FILE",
        envvar="INGEST_CONFIG",
        help="With --check, use this file's mirrors. Default: each as it last ran.",
    ),
]


def conclude(
    lake: str,
    reports: "Sequence[Coverage]",
    dataset: str | None,
    config: Path | None,
    as_json: bool,
) -> None:
    from ingest.service.mirrors import records_in

    failed = {report.dataset for report in reports if report.failed}
    of_mirrors = [
        finding
        for record in records_in(lake, config)
        if dataset is None or dataset.strip("/") in record.datasets
        for finding in record.troubles()
        # A unit that failed is named already.
        if finding.code != "run-failed" or failed.isdisjoint(record.datasets)
    ]
    stale = [finding.subject for finding in of_mirrors if finding.code == "stale"]
    problems = [*(line for report in reports for line in _troubles(report)), *texts(of_mirrors)]
    if as_json:
        datasets = [report.model_dump(mode="json") for report in reports]
        findings = [*(each for report in reports for each in report.findings), *of_mirrors]
        print_json(
            {
                "ok": not problems,
                "problems": problems,
                "findings": [each.model_dump() for each in findings],
                "stale": stale,
                "datasets": datasets,
            }
        )
    else:
        for report in reports:
            for finding in report.notes:
                say(f"{report.dataset}: note: {finding.text}")
        for problem in problems:
            say(problem, style="red")
        found = plural(len(problems), "problem") if problems else "all well"
        say(f"Checked {plural(len(reports), 'dataset')}: {found}.")
    if problems:
        raise typer.Exit(1)


def _troubles(report: "Coverage") -> Iterator[str]:
    for state, troubles in (
        ("is held", report.held),
        ("failed", report.failed),
        ("is doubled", report.doubled),
        ("is damaged", report.damaged),
    ):
        for one in troubles:
            yield f"{report.dataset}: {one.name} {state}: {one.reason or 'Run `ingest verify`.'}"
