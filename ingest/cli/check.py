"""`ingest check`: try a config file against its lakes, sources and targets."""

from typing import Annotated

import typer
from typer import Argument

from ingest.cli import flags
from ingest.cli.output import print_json, say
from ingest.cli.service import ConfigFile
from ingest.core.errors import UsageError
from ingest.core.findings import doubts
from ingest.core.text import plural

commands = typer.Typer()


@commands.command()
def check(
    names: Annotated[list[str] | None, Argument(metavar="[MIRROR]…", help="Default: all.")] = None,
    path: ConfigFile = None,
    as_json: flags.Json = False,
) -> None:
    """Try each mirror's lake, sources and targets, and change nothing. Exit 1 if one would fail."""
    from ingest.core.settings import load_settings
    from ingest.service.check import check_config
    from ingest.service.config import load_config

    if not path:
        raise UsageError("There is nothing to check. Pass --config FILE, or set INGEST_CONFIG.")
    found = check_config(load_config(path), names or [], load_settings())
    problems = [each.text for findings in found.values() for each in doubts(findings)]
    if as_json:
        mirrors = [
            {"name": name, "ok": not doubts(findings), "findings": [dict(f) for f in findings]}
            for name, findings in found.items()
        ]
        print_json({"ok": not problems, "problems": problems, "mirrors": mirrors})
    else:
        for name, findings in found.items():
            say(f"{name}: {'would fail' if doubts(findings) else 'ok'}")
            for each in findings:
                say(f"  {each.text}", style="red" if each.level == "doubt" else None)
        summary = plural(len(problems), "problem") if problems else "all well"
        say(f"Checked {plural(len(found), 'mirror')}: {summary}.")
    if problems:
        raise typer.Exit(1)
