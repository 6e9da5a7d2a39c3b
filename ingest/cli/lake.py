"""Commands that show and check what a lake holds."""

from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer

from ingest.cli.flags import Json, LakeArgument
from ingest.cli.output import note, print_json, print_table, say, warn
from ingest.core.text import plural

if TYPE_CHECKING:
    from ingest.api.lake import Lake

commands = typer.Typer()

AnyDataset = Annotated[str | None, typer.Argument(help="Default: all datasets.")]
Dataset = Annotated[str, typer.Argument(help="A dataset, such as sih/rd.")]

MINUTE = "%Y-%m-%d %H:%M"


@commands.command()
def ls(lake: LakeArgument, dataset: AnyDataset = None, as_json: Json = False) -> None:
    """List what is published."""
    files = open_lake(lake).ls(dataset)
    if as_json:
        print_json({"files": [file.model_dump(mode="json") for file in files]})
        return
    print_table(
        ["output", "rows", "published (UTC)", "source"],
        ([" ".join(f.outputs), f.rows, f"{f.published_at:{MINUTE}}", f.source] for f in files),
    )
    note(f"{plural(len(files), 'file')}, {plural(sum(file.rows for file in files), 'row')}.")


@commands.command()
def history(lake: LakeArgument, dataset: AnyDataset = None, as_json: Json = False) -> None:
    """List every version that was ever published, oldest first."""
    versions = open_lake(lake).history(dataset)
    if as_json:
        print_json({"versions": [version.model_dump(mode="json") for version in versions]})
        return
    print_table(
        ["published", "dataset", "version", "state", "rows", "kept", "sha256", "source"],
        (
            [
                one.model_dump(mode="json", include={"published_at"})["published_at"],
                one.dataset,
                one.version,
                one.state,
                one.rows,
                "+".join(["parquet"] * one.kept + ["raw"] * one.raw) or "no",
                one.sha256[:12],
                one.source,
            ]
            for one in versions
        ),
    )


@commands.command()
def verify(lake: LakeArgument, dataset: AnyDataset = None, as_json: Json = False) -> None:
    """Read every object and check it against its manifest."""
    report = open_lake(lake).verify(dataset)
    if as_json:
        print_json({"ok": not report.problems, **report.model_dump(mode="json")})
    else:
        for warning in report.warnings:
            warn(warning)
        for problem in report.problems:
            say(f"{problem.key} {problem.problem}. {problem.remedy}", style="red")
        found = plural(len(report.problems), "problem") if report.problems else "all sound"
        size = plural(report.bytes, "byte")
        say(f"Checked {plural(report.objects, 'object')}, {size}: {found}.")
        for folder in report.inner_lakes:
            note(f"{folder} is a lake of its own and was not checked. Verify it too.")
    if report.problems:
        raise typer.Exit(1)


def open_lake(location: str) -> "Lake":
    from ingest.api.lake import Lake

    return Lake(location, on_warning=cache(warn))  # Each warning is printed once.
