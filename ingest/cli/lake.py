"""Commands that show and check what a lake holds."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ingest.cli.flags import Json, LakeArgument
from ingest.cli.output import note, print_json, print_table, say
from ingest.text import plural

if TYPE_CHECKING:
    from ingest.lake.metadata.catalog import Catalog

commands = typer.Typer()

AnyDataset = Annotated[str | None, typer.Argument(help="Default: all datasets.")]
Dataset = Annotated[str, typer.Argument(help="A dataset, such as sih/rd.")]

MINUTE = "%Y-%m-%d %H:%M"


@commands.command()
def ls(lake: LakeArgument, dataset: AnyDataset = None, as_json: Json = False) -> None:
    """List what is published."""
    from ingest.lake.reports import history as report

    files = [file for units in _catalogs(lake, dataset) for file in report.files(units)]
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
    from ingest.lake.reports import history as report

    versions = [one for units in _catalogs(lake, dataset) for one in report.versions(units)]
    versions.sort(key=lambda version: version.published_at)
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
    from ingest.lake.maintenance import verify
    from ingest.lake.metadata.opening import open_existing

    verdict = verify.verify(open_existing(lake), dataset)
    if as_json:
        print_json({"ok": not verdict.problems, **verdict.model_dump(mode="json")})
    else:
        for problem in verdict.problems:
            say(f"{problem.key} {problem.problem}. {problem.remedy}", style="red")
        found = plural(len(verdict.problems), "problem") if verdict.problems else "all sound"
        size = plural(verdict.bytes, "byte")
        say(f"Checked {plural(verdict.objects, 'object')}, {size}: {found}.")
    if verdict.problems:
        raise typer.Exit(1)


def _catalogs(lake: str, dataset: str | None) -> "Iterator[Catalog]":
    from ingest.lake.metadata import catalog
    from ingest.lake.metadata.opening import open_existing

    store = open_existing(lake)
    for name in catalog.select(store, dataset):
        units = catalog.read(store, name)
        if count := len(units.unreadable) + len(units.damaged):
            note(f"warning: {name} has {plural(count, 'damaged unit')}. Run `ingest verify`.")
        yield units
