"""The service's processes besides the worker, and `up`, which runs them all."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ingest.cli.output import say
from ingest.core.bind import LOOPBACK
from ingest.core.errors import UsageError

if TYPE_CHECKING:
    from ingest.core.settings import Settings
    from ingest.service.live_config import LiveConfig

commands = typer.Typer()

ConfigFile = Annotated[
    Path | None,
    Option("--config", metavar="FILE", envvar="INGEST_CONFIG", help="The lake and the mirrors."),
]
Port = Annotated[int, Option(min=1, max=65535, help="The port to listen on.")]
Host = Annotated[str, Option(help="The address to listen on. Any but loopback needs a secret.")]


@commands.command()
def beat(path: ConfigFile = None) -> None:
    """Start each mirror of a config file, and its upkeep, on their schedules."""
    from ingest.tasks.beat import serve

    settings, config = _start(path)
    if config is None:
        raise UsageError("Beat has no mirrors. Pass --config FILE, or set INGEST_CONFIG.")
    serve(settings, config)


@commands.command()
def flower(port: Port = 5555, host: Host = LOOPBACK) -> None:
    """Watch the workers and their tasks in Flower."""
    from ingest.web.flower import serve

    serve(_start(None)[0], host, port)


@commands.command()
def serve(port: Port = 8000, host: Host = LOOPBACK, path: ConfigFile = None) -> None:
    """Serve the HTTP API, the dashboard and the metrics."""
    from ingest.lake.storage.location import normalise
    from ingest.web.server import serve

    settings, config = _start(path)
    mirrors, lake = ({}, settings.lake) if config is None else (config, config.lake)
    serve(settings.model_copy(update={"lake": lake and normalise(lake)}), mirrors, host, port)


@commands.command()
def up(port: Port = 8000, path: ConfigFile = None) -> None:
    """Run a broker, a worker, beat, the API and Flower on this machine."""
    from ingest.runner.up import serve

    settings, config = _start(path)
    lake = settings.lake if config is None else config.lake
    serve(settings, lake or "lake", port, path, say)


def _start(path: Path | None) -> "tuple[Settings, LiveConfig | None]":
    from ingest.core.logs import start_logging
    from ingest.core.settings import load_settings
    from ingest.service.live_config import LiveConfig

    settings = load_settings()
    start_logging(settings)
    return settings, LiveConfig(path, settings.lake) if path else None
