"""`ingest sources` and `ingest plugins`: what this installation can read."""

from typing import Annotated

import typer

from ingest.cli.flags import Json
from ingest.cli.output import note, print_json, print_table, warn

commands = typer.Typer()


@commands.command()
def sources(
    text: Annotated[
        list[str] | None, typer.Argument(help="Words to look for, in Portuguese or English.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Browse the built-in datasets. Needs no network."""
    from ingest.sources.datasus.catalogue import search

    words = " ".join(text or ())
    found = [
        {
            "source": f"datasus:{group.name}",
            "dataset": group.name,
            "title_pt": group.title.pt,
            "title_en": group.title.en,
            "filters": group.filters,
        }
        for group in search(words)
    ]
    if as_json:
        print_json({"sources": found})
    elif found:
        print_table(
            ["Source", "Title", "Título", "Filters"],
            (
                [each["source"], each["title_en"], each["title_pt"], ", ".join(each["filters"])]
                for each in found
            ),
        )
    else:
        note(f"No built-in dataset matches {words!r}. `ingest sources` lists them all.")


@commands.command()
def plugins(as_json: Json = False) -> None:
    """List the sources, transports and formats that are installed, and any that is broken."""
    from ingest.plugins import installed

    found = installed()
    if as_json:
        print_json({"plugins": [plugin._asdict() for plugin in found]})
    else:
        print_table(
            ["Group", "Name", "Package", "Version", "State"],
            (
                [*plugin[:2], plugin.package, plugin.version, "broken" if plugin.error else "ok"]
                for plugin in found
            ),
        )
    for plugin in found:
        if plugin.error:
            warn(plugin.problem)
