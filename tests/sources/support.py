from datetime import datetime, timedelta
from urllib.parse import quote, unquote, urlsplit

from ingest.core.model import Entry, FetchedFile, Published, UnitState
from ingest.core.options import ConvertOptions
from ingest.core.settings import Settings
from ingest.core.value import replace
from ingest.sources.matching import StoredUnits
from ingest.sources.registry import parse_source

START = datetime.fromisoformat("2025-01-01T12:00")


def list_units(uri, client, restricted=False, **settings):
    return list(parse_source(uri).units(client, Settings(**settings), restricted))


def taken(units):
    return [unit for unit in units if not unit.skip and not unit.error]


def names(units):
    return [file.name for unit in units for file in unit.files]


def fetched(unit):
    """The unit after its downloads. A file's content is taken to follow from its name."""
    files = [
        FetchedFile(**dict(replace(file, size=file.size or 1)), sha256=file.name, proof="size")
        for file in unit.files
    ]
    return replace(unit, files=tuple(files))


def published(unit):
    return Published(
        commit="0",
        files=fetched(unit).files,
        options=ConvertOptions(),
        release=unit.release,
        rows_by_file=(),
        outputs=(),
    )


def state(unit):
    return UnitState(unit_id=unit.id, partitions=unit.partitions, published=published(unit))


def stored(*units):
    return StoredUnits("dataset", {unit.id: state(unit) for unit in units})


class Listing:
    """DATASUS in memory, for the rules that need only names and times: hours after START."""

    def __init__(self, hours_by_path):
        self.asked = []
        self._folders = {}
        for path, hours in hours_by_path.items():
            folder, _, name = path.rpartition("/")
            self._folders.setdefault(folder.lower(), []).append((name, hours))

    def list_folder(self, url):
        folder = unquote(urlsplit(url).path).removeprefix("/dissemin/publicos/").rstrip("/")
        self.asked.append(folder)
        return [
            Entry(url + quote(name), name, False, 100, str(hours), START + timedelta(hours=hours))
            for name, hours in self._folders.get(folder.lower(), [])
        ]
