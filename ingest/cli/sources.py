"""`ingest sources` and `ingest plugins`: what this installation can read."""

from typing import Annotated

import typer

from ingest.cli.flags import Json
from ingest.cli.output import note, print_json, print_table, warn

commands = typer.Typer()


@commands.command()
def sources(
    text: Annotated[
        list[str] | None, typer.Argument(help="Words in Portuguese or English, states and years.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Browse the built-in datasets. Needs no network."""
    from ingest.sources.search import search

    words = " ".join(text or ())
    found = search(words)
    if as_json:
        print_json({"sources": [each._asdict() for each in found]})
    elif found:
        print_table(
            ["Source", "Title", "Título", "Filters"],
            ([one.source, one.title_en, one.title_pt, ", ".join(one.filters)] for one in found),
        )
        if unused := dict.fromkeys(word for one in found for word in one.unused):
            which = "The first source is" if found[0].unused else "Some of these sources are"
            words = ", ".join(found[0].unused or unused)
            note(f"{which} not narrowed to {words}. Filter the rows when you query.")
    else:
        note(
            f"No built-in dataset matches {words!r}. `ingest sources` lists them all, and the"
            " source `saude:?q=WORD` searches the whole Saude portal."
        )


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
