"""`ingest coverage --check`: only what is wrong, and an exit status for a monitor."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ingest.cli.output import print_json, say
from ingest.core.text import plural
from ingest.core.value import replace

if TYPE_CHECKING:
    from ingest.lake.reports.coverage import Coverage
    from ingest.lake.reports.freshness import Freshness

Check = Annotated[
    bool,
    Option(
        "--check", help="Exit 1 if anything is held, failed, doubled, damaged or past its max_age."
    ),
]
ConfigFile = Annotated[
    Path | None,
    Option(
        "--config",
        metavar="FILE",
        envvar="INGEST_CONFIG",
        help="With --check, use this file's mirrors and max_age. Default: as each last ran.",
    ),
]


def conclude(
    lake: str,
    reports: "Sequence[Coverage]",
    dataset: str | None,
    config: Path | None,
    as_json: bool,
) -> None:
    mirrors = [
        record
        for record in _mirrors(lake, config)
        if dataset is None or dataset.strip("/") in record.datasets
    ]
    stale = {record.mirror: alarm for record in mirrors if (alarm := record.alarm())}
    problems = [*(line for report in reports for line in _troubles(report)), *stale.values()]
    if as_json:
        datasets = [report.model_dump(mode="json") for report in reports]
        print_json(
            {
                "ok": not problems,
                "problems": problems,
                "findings": [each.model_dump() for report in reports for each in report.findings],
                "stale": list(stale),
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


def _mirrors(lake: str, path: Path | None) -> "list[Freshness]":
    from ingest.lake.metadata.opening import open_existing
    from ingest.lake.reports import freshness
    from ingest.service.config import load_config

    records = freshness.load_all(open_existing(lake))
    if path is None:
        return records
    mirrors = load_config(path).mirrors
    return [
        replace(record, max_age=mirrors[record.mirror].request(lake).max_age)
        for record in records
        if record.mirror in mirrors
    ]
