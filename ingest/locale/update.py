"""Brings `pt_BR.po` up to date with the source, and lists the entries that need a translation.

Run it as `python -m ingest.locale.update`. `ingest.core.translation` says how to write an entry.
"""

import sys
import tomllib
from pathlib import Path

from babel.messages import Catalog
from babel.messages.pofile import write_po

from ingest.core.translation import DESCRIPTION, PORTUGUESE, read_catalogue
from ingest.locale.extract import templates

PACKAGE = Path(__file__).parents[1]
_HEADER = rb"""# Model translations. Update this file with `python -m ingest.locale.update`.
msgid ""
msgstr "Language: pt_BR\nContent-Type: text/plain; charset=utf-8\n"

"""
# The pages have their own catalogue, and the rest of these never speak on a page.
_ELSEWHERE = (
    "api/",
    "cli/",
    "locale/",
    "runner/",
    "tasks/",
    "testing/",
    "web/",
    "service/followups/digest",
    "sources/search",
)


def current() -> Catalog:
    """What the source says now, with no translations."""
    catalogue = Catalog("pt_BR")
    for path in sorted(PACKAGE.rglob("*.py")):
        name = path.relative_to(PACKAGE).as_posix()
        if not name.startswith(_ELSEWHERE):
            for template, values in templates(path.read_text("utf-8")):
                comments = [" | ".join(values)] if values and template not in catalogue else []
                catalogue.add(template, "", [(name, 0)], auto_comments=comments)
    descriptions = tomllib.loads((PACKAGE / "decoding/descriptions.toml").read_text("utf-8"))
    for block in descriptions["block"]:
        for text in block["columns"].values():
            catalogue.add(text, "", context=DESCRIPTION)
    return catalogue


def updated() -> Catalog:
    """Entries that left the source stay as obsolete ones, since lakes and reports hold them."""
    catalogue = current()
    for old in read_catalogue():
        if new := catalogue.get(old.id, old.context):
            new.string = old.string
        elif old.string and old.string != old.id and not old.context:
            catalogue.obsolete[str(old.id)] = old
    return catalogue


def save(catalogue: Catalog) -> None:
    with PORTUGUESE.open("wb") as file:
        file.write(_HEADER)
        write_po(file, catalogue, width=0, omit_header=True, include_lineno=False)


def main() -> int:
    catalogue = updated()
    save(catalogue)
    missing = [each for each in catalogue if each.id and not each.string]
    for each in missing:
        sys.stdout.write(f"{each.id}\n")
    sys.stderr.write(f'{len(missing)} entries of {PORTUGUESE} have msgstr "".\n')
    return bool(missing)


if __name__ == "__main__":
    sys.exit(main())
