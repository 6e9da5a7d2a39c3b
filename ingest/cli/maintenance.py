"""Commands that take things out of a lake."""

from typing import Annotated

import typer

from ingest.cli.flags import Json, LakeArgument
from ingest.cli.lake import Dataset, open_lake
from ingest.cli.output import note, print_json, say, warn
from ingest.core.text import plural

commands = typer.Typer()

DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would go, and change nothing.")]


@commands.command()
def rm(
    lake: LakeArgument,
    dataset: Dataset,
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="Sources, file names, keys or globs. Default: the whole dataset."),
    ] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Retire units from the current data. Their history stays."""
    units = open_lake(lake).remove(dataset, sources or None, dry_run=dry_run)
    if as_json:
        print_json({"dry_run": dry_run, "retired": [one.model_dump(mode="json") for one in units]})
        return
    for unit in units:
        say(" ".join(unit.outputs) or unit.name)
    note(
        f"{'Would retire' if dry_run else 'Retired'} {plural(len(units), 'unit')}. "
        "A mirror that still lists one will publish it again."
    )


@commands.command()
def gc(
    lake: LakeArgument,
    keep_versions: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Keep each unit's N newest versions.")
    ] = None,
    keep_days: Annotated[
        int | None,
        typer.Option(
            min=0, max=99_999, metavar="N", help="Keep what was current in the last N days."
        ),
    ] = None,
    purge_dropped: Annotated[
        bool,
        typer.Option("--purge-dropped", help="Remove past versions that hold a dropped column."),
    ] = False,
    purge_secrets: Annotated[
        bool,
        typer.Option("--purge-secrets", help="Remove passwords and tokens from stored addresses."),
    ] = False,
    grace_hours: Annotated[
        int, typer.Option(min=0, max=99_999, metavar="N", help="Spare orphans younger than this.")
    ] = 24,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Remove orphans, and versions that the retention no longer keeps. By default all are kept."""
    done = open_lake(lake).gc(
        keep_versions=keep_versions,
        keep_days=keep_days,
        purge_dropped=purge_dropped,
        purge_secrets=purge_secrets,
        grace_hours=grace_hours,
        dry_run=dry_run,
    )
    for warning in done.warnings:
        warn(warning)
    if as_json:
        print_json({"dry_run": dry_run, **done.model_dump(mode="json")})
        return
    for key in done.removed:
        say(key)
    note(
        f"{'Would remove' if dry_run else 'Removed'} the data of "
        f"{plural(done.versions, 'past version')}: {plural(len(done.removed), 'object')} in all, "
        f"{plural(done.bytes, 'byte')}, and {plural(done.unfinished, 'unfinished upload')}."
    )
    if done.secrets:
        units = plural(done.secrets, "unit")
        note(f"{'Would remove' if dry_run else 'Removed'} the secrets of {units}.")
    for folder in done.inner_lakes:
        note(f"{folder} is a lake of its own and was left alone. Give it to `ingest gc` too.")
