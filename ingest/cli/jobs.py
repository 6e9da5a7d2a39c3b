"""The commands that follow and steer the service's jobs, and the one that works on them."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ingest.cli import flags
from ingest.cli.output import print_json, print_table, say
from ingest.cli.summary import conclude, show

if TYPE_CHECKING:
    from ingest.service.client import Client, Job

commands = typer.Typer()

JobId = Annotated[str, Argument(metavar="JOB", help="The id that `submit` printed.")]


@commands.command()
def status(job: JobId, wait: flags.Wait = False, as_json: flags.Json = False) -> None:
    """Show how a job is doing."""
    handle = _client().job(job)
    if wait:
        _follow(handle)
    conclude([handle], as_json)


@commands.command()
def jobs(
    limit: Annotated[int, Option(min=1, help="How many to show.")] = 20,
    as_json: flags.Json = False,
) -> None:
    """List the service's jobs, newest first."""
    reports = _client().jobs(limit=limit)
    if as_json:
        print_json({"jobs": [report.to_dict() for report in reports]})
        return
    print_table(
        ["Job", "State", "Created (UTC)", "Done", "Files", "Mirror or sources"],
        (
            [
                report.job,
                f"{report.state} (dry run)" if report.dry_run else report.state,
                f"{report.created_at:%Y-%m-%d %H:%M:%S}",
                sum(report.counts.values()),
                report.total_files,
                report.mirror or " ".join(report.sources[:3]),
            ]
            for report in reports
        ),
    )


@commands.command()
def cancel(job: JobId, as_json: flags.Json = False) -> None:
    """Stop a job. What it has published stays."""
    handle = _client().job(job)
    state = handle.cancel().state
    if as_json:
        show([handle], as_json)
    else:
        say(f"Job {job} is cancelled." if state == "cancelled" else f"Job {job} had {state}.")


@commands.command()
def retry(job: JobId, wait: flags.Wait = False, as_json: flags.Json = False) -> None:
    """Start a new job that does what an ended one left undone."""
    announce(_client().job(job).retry(), wait, as_json)


@commands.command()
def worker(concurrency: flags.Concurrency = None) -> None:
    """Work on the jobs of the service at INGEST_BROKER_URL."""
    from ingest.core.logs import start_logging
    from ingest.core.settings import load_settings
    from ingest.tasks.supervisor import serve

    settings = load_settings()
    start_logging(settings)
    serve(settings, concurrency, uses_s3=(settings.lake or "s3:").startswith("s3:"))


def announce(job: "Job", wait: bool, as_json: bool) -> None:
    if wait:
        _follow(job)
        conclude([job], as_json)
    elif as_json:
        show([job], as_json)
    else:
        say(job.id)


def _follow(job: "Job") -> None:
    from ingest.cli.progress import progress
    from ingest.core.errors import BrokerError
    from ingest.service.jobs.job_store import UnknownJobError

    with suppress(UnknownJobError):
        job.status(limit=0)  # A broker that is away from the start is reported at once.
    with progress() as watch:
        while True:
            summary = job.queue.poll(job.id)
            with suppress(BrokerError, UnknownJobError):  # The next poll rides it out, or says so.
                watch([job], [summary])
            if summary.done:
                return
            time.sleep(0.1)


def _client() -> "Client":
    from ingest.service.client import Client

    return Client()
