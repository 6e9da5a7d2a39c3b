"""Finding a built-in dataset by name, with no network."""

import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ingest.core.text import fold
from ingest.sources.api import demas_dataset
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
    for each in (*_references(), *_of_the_ministry()):
        description = fold(f"{each.source} {each.title_pt} {each.title_en}")
        if all(word in description for word in words):
            found.append(each)
    return found


def _references() -> Iterator[KnownSource]:
    for each in references().values():
        yield KnownSource(f"datasus:{each.name}", each.name, *each.title, each.filters)


def _of_the_ministry() -> Iterator[KnownSource]:
    titles = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    for name, (pt, en) in titles["saude"].items():
        yield KnownSource(f"saude:{name}", dataset_name("saude", name), pt, en, RESOURCE_FILTERS)
    for name, (pt, en) in titles["demas"].items():
        yield KnownSource(f"demas:{name}", demas_dataset(name), pt, en, ())
