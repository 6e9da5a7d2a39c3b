"""The commands that start jobs: `run`, `submit` and `rebuild`."""

import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ingest.cli import flags
from ingest.cli.arrow_setup import use_system_allocator
from ingest.cli.jobs import announce
from ingest.cli.summary import conclude
from ingest.core.options import JobOptions
from ingest.formats.option_files import with_file_contents

commands = typer.Typer()

_SOURCES = "URLs, paths, globs, or names such as datasus:sih/rd?state=AC."

To = Annotated[
    str | None,
    Option(metavar="LAKE", envvar="INGEST_LAKE", help="A folder or s3://bucket/prefix."),
]


@commands.command()
@flags.with_options(JobOptions)
def run(
    sources: Annotated[
        list[str] | None, Argument(metavar="SOURCE…", help=f"{_SOURCES} With --config, mirrors.")
    ] = None,
    to: To = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Run this file's mirrors.")] = None,
    concurrency: flags.Concurrency = None,
    as_json: flags.Json = False,
    **options: Any,
) -> None:
    """Mirror now, in this process. It needs no service."""
    if config:
        requests = _mirrors(config, sources or [], to)
    else:
        requests = [{"sources": sources or [], "to": to}]
    options = with_file_contents(options)
    _run_here([request | options for request in requests], concurrency, as_json)


@commands.command()
@flags.with_options(JobOptions)
def submit(
    sources: Annotated[list[str], Argument(metavar="SOURCE…", help=_SOURCES)],
    to: To = None,
    wait: flags.Wait = False,
    as_json: flags.Json = False,
    **options: Any,
) -> None:
    """Hand a job to the service at INGEST_BROKER_URL."""
    from ingest.service.client import Client

    announce(Client().submit(sources, to, **options), wait, as_json)


@commands.command()
@flags.with_options(JobOptions, without=["dataset"])
def rebuild(
    lake: flags.LakeArgument,
    dataset: Annotated[str | None, Argument(metavar="[DATASET]", help="Default: all.")] = None,
    concurrency: flags.Concurrency = None,
    as_json: flags.Json = False,
    **options: Any,
) -> None:
    """Convert again from raw what is damaged, outdated or has other options. Downloads nothing."""
    request = {"sources": [], "to": lake, "rebuild": True, "dataset": dataset}
    _run_here([request | with_file_contents(options)], concurrency, as_json)


def _mirrors(path: Path, names: Sequence[str], to: str | None) -> list[dict[str, Any]]:
    from ingest.service.config import load_config

    return [mirror.request(to).as_kwargs() for mirror in load_config(path).select(names)]


def _run_here(requests: Sequence[dict[str, Any]], concurrency: int | None, as_json: bool) -> None:
    from ingest.cli.progress import progress
    from ingest.runner.run import run_jobs

    use_system_allocator()
    # Unwind as for Ctrl-C, so that nothing is left when the command returns.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress() as watch:
        jobs = run_jobs(requests, concurrency, watch)
    conclude(jobs, as_json)
