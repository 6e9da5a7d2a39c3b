"""Commands that take things out of a lake."""

from datetime import timedelta
from typing import Annotated

import typer

from ingest.cli.flags import Json, LakeArgument
from ingest.cli.lake import Dataset
from ingest.cli.output import note, print_json, say, warn
from ingest.model import UnitState
from ingest.text import plural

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
    from ingest.lake.maintenance import remove
    from ingest.lake.metadata.opening import open_existing

    store = open_existing(lake)
    units = remove.choose(store, dataset, sources or (), _covers)
    if not dry_run:
        remove.retire(store, units)
    if as_json:
        retired = [
            {"name": m.name, "source": m.source, "outputs": sorted(m.data_keys)} for m in units
        ]
        print_json({"dry_run": dry_run, "retired": retired})
        return
    for manifest in units:
        say(" ".join(sorted(manifest.data_keys)) or manifest.name)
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
    grace_hours: Annotated[
        int, typer.Option(min=0, max=99_999, metavar="N", help="Spare orphans younger than this.")
    ] = 24,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Remove orphans, and versions that the retention no longer keeps. By default all are kept."""
    from ingest.lake.maintenance.gc import Retention, collect
    from ingest.lake.metadata.opening import open_existing

    rules = Retention(
        versions=keep_versions,
        days=keep_days,
        purge_dropped=purge_dropped,
        grace=timedelta(hours=grace_hours),
    )
    done = collect(open_existing(lake), rules, dry_run)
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


def _covers(source: str, standing: UnitState) -> bool:
    if not source.startswith("datasus:"):
        return False
    from ingest.sources.registry import parse_source

    return parse_source(source).covers(standing)
