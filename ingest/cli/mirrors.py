"""`ingest mirrors`: list the service's mirrors, and run, pause or resume one."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from ingest.cli import flags
from ingest.cli.jobs import announce
from ingest.cli.output import print_json, print_table, say, warn
from ingest.cli.service import ConfigFile

if TYPE_CHECKING:
    from pathlib import Path

    from ingest.service.mirrors import Mirrors, MirrorStatus

group = typer.Typer()
commands = typer.Typer()
commands.add_typer(group, name="mirrors", rich_help_panel="Service")

Name = Annotated[str, Argument(metavar="NAME", help="The mirror's name in the config file.")]


@group.callback(invoke_without_command=True)
def mirrors(context: typer.Context, path: ConfigFile = None, as_json: flags.Json = False) -> None:
    """List the mirrors, or run, pause or resume one. With --config, no broker is needed."""
    from ingest.core.settings import load_settings
    from ingest.service.live_config import LiveConfig
    from ingest.service.mirrors import status_of

    if context.invoked_subcommand:
        return
    settings, config = load_settings(), None
    if path and not settings.broker_url:
        statuses = [status_of(state) for state in LiveConfig(path, settings.lake).values()]
    else:
        service = _service(path)
        statuses, config = service.all(), service.schedules.config()
    if as_json:
        listed = [status.to_dict() for status in statuses]
        print_json({"mirrors": listed, "config": config and config.model_dump(mode="json")})
        return
    print_table(
        ["Mirror", "Schedule", "Last run (UTC)", "Last success", "Next run", "Pushes"],
        map(_row, statuses),
    )
    for status in statuses:
        waiting = status.running and status.running.waiting_for
        for line in filter(None, [status.lake_error, waiting]):
            warn(f"{status.name}: {line}")
        for finding in status.findings:
            warn(finding.text)
    if config and config.error:
        warn(f"{config.error} The last good config stays in use.")


@group.command()
def run(name: Name, wait: flags.Wait = False, as_json: flags.Json = False) -> None:
    """Start a mirror now, even if it is paused, and print its job."""
    announce(_service().run(name), wait, as_json)


@group.command()
def pause(name: Name, as_json: flags.Json = False) -> None:
    """Start no more runs of a mirror. One that has begun goes on."""
    _show(_service().pause(name), f"{name} is paused.", as_json)


@group.command()
def resume(name: Name, as_json: flags.Json = False) -> None:
    """Let a paused mirror run on its schedule again."""
    status = _service().resume(name)
    _show(status, f"{name} is resumed. Its next run: {_next(status)}.", as_json)


def _service(path: "Path | None" = None) -> "Mirrors":
    from ingest.core.settings import load_settings
    from ingest.service.client import JobQueue
    from ingest.service.jobs.connection import Broker
    from ingest.service.live_config import LiveConfig
    from ingest.service.mirrors import Mirrors

    settings = load_settings()
    queue = JobQueue(Broker(None, settings))
    service = Mirrors(queue)
    # Once beat has started, it has the last good config, even if the file is wrong now.
    if path and not service.schedules.config():
        return Mirrors(queue, LiveConfig(path, settings.lake))
    return service


def _show(status: "MirrorStatus", line: str, as_json: bool) -> None:
    if as_json:
        print_json(status.to_dict())
    else:
        say(line)


def _row(status: "MirrorStatus") -> list[str]:
    last = "never"
    if status.running:
        last = f"{_minute(status.running.created_at)} {status.running.state}"
    elif run := status.last_run:
        is_held = run.state == "failed" and run.counts.get("held") and not run.error
        last = f"{_minute(run.started)} {'held' if is_held else run.state}"
    pushes = ", ".join(f"{push.table or push.target} {push.state}" for push in status.pushes)
    success = _minute(status.last_success) or "never"
    return [status.name, status.schedule or "", last, success, _next(status), pushes]


def _next(status: "MirrorStatus") -> str:
    if status.paused:
        return "paused"
    if status.catch_up_at:
        return f"{_minute(status.catch_up_at)} to catch up"
    return _minute(status.next_run) or "none"


def _minute(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}" if moment else ""
