"""Finding a built-in dataset by name, with no network."""

import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ingest.sources.base import fold
from ingest.sources.datasus import catalogue
from ingest.sources.datasus.references import references
from ingest.sources.naming import dataset_name
from ingest.sources.portals.portal import RESOURCE_FILTERS


class KnownSource(NamedTuple):
    source: str
    dataset: str
    title_pt: str
    title_en: str
    filters: Sequence[str]


def search(text: str) -> list[KnownSource]:
    """Those whose name or titles hold every word, whatever its case and accents."""
    words = fold(text).split()
    found = [
        KnownSource(f"datasus:{group.name}", group.name, *group.title, group.filters)
        for group in catalogue.search(text)
    ]
    for each in (*_references(), *_of_saude()):
        description = fold(f"{each.source} {each.title_pt} {each.title_en}")
        if all(word in description for word in words):
            found.append(each)
    return found


def _references() -> Iterator[KnownSource]:
    for each in references().values():
        yield KnownSource(f"datasus:{each.name}", each.name, *each.title, each.filters)


def _of_saude() -> Iterator[KnownSource]:
    path = Path(__file__).parent / "portals" / "saude.toml"
    for name, (pt, en) in tomllib.loads(path.read_text(encoding="utf-8")).items():
        yield KnownSource(f"saude:{name}", dataset_name("saude", name), pt, en, RESOURCE_FILTERS)
