"""The commands that start jobs: `run`, `submit` and `rebuild`."""

import signal
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ingest.cli import flags
from ingest.cli.jobs import announce
from ingest.cli.summary import conclude

commands = typer.Typer()

_SOURCES = "URLs, paths, globs, or names such as datasus:sih/rd?state=AC."

To = Annotated[
    str | None,
    Option(metavar="LAKE", envvar="INGEST_LAKE", help="A folder or s3://bucket/prefix."),
]
Dataset = Annotated[str | None, Option(metavar="NAME", help="The folder and table in the lake.")]
Force = Annotated[bool, Option("--force", help="Fetch and convert again, even if unchanged.")]
AcceptShrink = Annotated[bool, Option("--accept-shrink", help="Publish what was held as shrunk.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would be done, and do nothing.")]


@commands.command()
def run(
    context: typer.Context,
    sources: Annotated[
        list[str] | None, Argument(metavar="SOURCE…", help=f"{_SOURCES} With --config, mirrors.")
    ] = None,
    to: To = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Run this file's mirrors.")] = None,
    dataset: Dataset = None,
    force: Force = False,
    accept_shrink: AcceptShrink = False,
    dry_run: DryRun = False,
    types: flags.TypesFlag = None,
    encoding: flags.Encoding = None,
    delimiter: flags.Delimiter = None,
    no_header: flags.NoHeader = False,
    drop_columns: flags.DropColumns = None,
    concurrency: flags.Concurrency = None,
    as_json: flags.Json = False,
) -> None:
    """Mirror now, on a broker and workers that last for this command."""
    options = _given_options(context)
    if config:
        requests = [{**mirror, **options} for mirror in _mirrors(config, sources or [], to)]
    else:
        requests = [{"sources": sources or [], "to": to, **options}]
    _run_here(requests, concurrency, as_json)


@commands.command()
def submit(
    context: typer.Context,
    sources: Annotated[list[str], Argument(metavar="SOURCE…", help=_SOURCES)],
    to: To = None,
    wait: flags.Wait = False,
    dataset: Dataset = None,
    force: Force = False,
    accept_shrink: AcceptShrink = False,
    dry_run: DryRun = False,
    types: flags.TypesFlag = None,
    encoding: flags.Encoding = None,
    delimiter: flags.Delimiter = None,
    no_header: flags.NoHeader = False,
    drop_columns: flags.DropColumns = None,
    as_json: flags.Json = False,
) -> None:
    """Hand a job to the service at INGEST_BROKER_URL."""
    from ingest.client import Client

    announce(Client().submit(sources, to, **_given_options(context)), wait, as_json)


@commands.command()
def rebuild(
    context: typer.Context,
    lake: flags.LakeArgument,
    dataset: Annotated[str | None, Argument(metavar="[DATASET]", help="Default: all.")] = None,
    force: Annotated[bool, Option("--force", help="Convert everything again.")] = False,
    dry_run: DryRun = False,
    types: flags.TypesFlag = None,
    encoding: flags.Encoding = None,
    delimiter: flags.Delimiter = None,
    no_header: flags.NoHeader = False,
    drop_columns: flags.DropColumns = None,
    concurrency: flags.Concurrency = None,
    as_json: flags.Json = False,
) -> None:
    """Convert again from raw what is damaged, outdated or has other options. Downloads nothing."""
    request = {"sources": [], "to": lake, "rebuild": True, **_given_options(context)}
    _run_here([request], concurrency, as_json)


def _given_options(context: typer.Context) -> dict[str, Any]:
    """The job's options that were typed. The others are left to the config file or the lake."""
    names = ("dataset", "force", "accept_shrink", "dry_run", "types", "encoding", "delimiter")
    given = {name: context.params.get(name) for name in (*names, "no_header", "drop_columns")}
    if given["drop_columns"] is not None:
        given["drop_columns"] = flags.split_names(given["drop_columns"])
    return {name: value for name, value in given.items() if value not in (None, False)}


def _mirrors(path: Path, names: Sequence[str], to: str | None) -> list[dict[str, Any]]:
    from ingest.config import load_config

    return [mirror.request(to).as_kwargs() for mirror in load_config(path).select(names)]


def _run_here(requests: Sequence[dict[str, Any]], concurrency: int | None, as_json: bool) -> None:
    from ingest.cli.progress import progress
    from ingest.runner.run import finished_jobs

    # Unwind as for Ctrl-C, so that nothing is left when the command returns.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as service:
        with progress() as watch:
            jobs = service.enter_context(finished_jobs(requests, concurrency, watch))
        conclude(jobs, as_json)
