"""A file, a folder or a glob, on a server that lists its folders or on disk."""

import glob
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote, unquote

from ingest.core import system
from ingest.core.errors import PermanentError, RefusedError, UsageError
from ingest.core.interfaces import OriginClient
from ingest.core.model import Entry, RemoteFile, Unit, UnitState
from ingest.core.paths import local_path, url_of
from ingest.core.settings import Settings
from ingest.core.urls import canonical, if_signed, normalise, root_of
from ingest.sources import uploads
from ingest.sources.base import NothingListedError, Source
from ingest.sources.folders import age_key, list_if_present, named, remote_file
from ingest.sources.format_preference import (
    edition_of_file,
    keep_published_formats,
    with_one_format,
)
from ingest.sources.matching import RenameCandidate, StoredUnits, find_renames
from ingest.sources.naming import (
    dataset_of_folder,
    endings_of,
    folder_of,
    has_data_ending,
    name_in,
    stem_of,
)

_WILDCARD = re.compile(r"[*?\[]")
_EVERYTHING = ("**", "*")
_MAX_DEPTH = 32


class FileSource(Source):
    """`folder` is the URL of the deepest fixed folder; `pattern` has one name or glob per level."""

    def __init__(self, uri: str, folder: str, pattern: tuple[str, ...]) -> None:
        super().__init__(uri)
        self._folder = canonical(folder)
        # As the ids of its units start.
        self.base = normalise(folder)
        self.pattern = pattern
        self._listings: dict[str, list[Entry]] = {}
        self._names_a_file = False
        # By folder, the table of each file that is not skipped.
        self._taken: dict[str, dict[str, str]] = defaultdict(dict)
        self._renames: dict[tuple[StoredUnits, str], dict[str, str]] = {}

    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        found = {normalise(entry.url): entry for entry in self._find(client)}
        if not found:
            raise NothingListedError(f"{self.uri}: no such file, or no file matches.")
        listed = {entry.url for entries in self._listings.values() for entry in entries}
        units = []
        for url in sorted(found, key=lambda url: (age_key(found[url]), url)):
            entry, skip = found[url], None
            if entry.is_folder:
                skip = "It is a link to a folder, which could repeat rows. To follow it, name it."
            elif self._is_being_written(entry, listed):
                skip = "It is a temporary file, or an upload in progress. It is taken when renamed."
            unit = Unit(
                id=url,
                source=url,
                signed_source=if_signed(entry.url),
                dataset=dataset_of_folder(folder_of(url)),
                name=stem_of(entry.name),
                files=(self._file_of(entry),),
                skip=skip,
                required=self._names_a_file,
            )
            units.append(unit)
        for unit in with_one_format(units):
            if not unit.skip:
                self._taken[folder_of(unit.id)][unit.id] = _table_of(unit.files[0].name)
            yield unit

    def datasets(self) -> Collection[str]:
        return {dataset_of_folder(url) for url in (self.base, *self._listings)}

    def covers(self, state: UnitState) -> bool:
        url = normalise(state.published.files[0].url if state.published else state.unit_id)
        if not (url.startswith(self.base) and normalise(state.unit_id).startswith(self.base)):
            return False
        path = [name_in(name) for name in url.removeprefix(self.base).split("/")]
        if not self._is_one_name:
            return _fits(path, self.pattern)
        listed = {entry.name for entry in named(self._listings.get(self.base, []), self.pattern[0])}
        return path[0] == self.pattern[0] or path[0] in listed

    def stored_id(self, unit: Unit, stored: StoredUnits) -> str | None:
        """A file continues one of its folder that is gone, if only its case or format differs."""
        if unit.skip:
            return stored.find(unit.id)
        folder = folder_of(unit.id)
        if (stored, folder) not in self._renames:
            self._renames[stored, folder] = self._find_renames(folder, stored)
        return self._renames[stored, folder].get(unit.id) or stored.find(unit.id)

    def reconcile(self, units: Sequence[Unit], stored: StoredUnits) -> Sequence[Unit]:
        """A file that the user named is taken, unless it is the very same DBF or DBC."""
        if self._names_a_file and not self.pattern[0].lower().endswith((".dbc", ".dbf")):
            return units
        return keep_published_formats(units, stored, edition_of_file)

    def _file_of(self, entry: Entry) -> RemoteFile:
        return remote_file(entry)

    def _find_renames(self, folder: str, stored: StoredUnits) -> dict[str, str]:
        if not (states := stored.grouped(folder_of).get(folder)):
            return {}
        entries = self._listings.get(folder, [])
        offered = {normalise(each.url): _caseless(each.name) for each in entries}
        candidates = [
            RenameCandidate(
                state, url, normalise(file.url), _caseless(uploads.final_name(file.name))
            )
            for url, state in states.items()
            if state.published
            for file in state.published.files[:1]
        ]
        by_name = find_renames(offered, candidates)
        # The format that was published may have left the origin for another.
        tables = {url: self._taken[folder].get(url, url) for url in offered}
        renamed = set(by_name.values())
        left = [
            each._replace(likeness=_table_of(str(each.likeness)))
            for each in candidates
            if each.state.unit_id not in renamed
        ]
        return find_renames(tables, left) | by_name

    def _is_being_written(self, entry: Entry, listed: Collection[str]) -> bool:
        if uploads.is_temporary(self.pattern[-1]):  # The user asks for such files by name.
            return False
        return uploads.is_temporary(entry.name) or uploads.is_placeholder(entry, listed)

    @property
    def _is_one_name(self) -> bool:
        """Which may be a file's or a folder's."""
        return len(self.pattern) == 1 and not _WILDCARD.search(self.pattern[0])

    def _find(self, client: OriginClient) -> Iterable[Entry]:
        name, self._names_a_file = self.pattern[0], self._is_one_name
        try:
            entries = list_if_present(client, self._folder) or []
        except RefusedError:
            if not (self._is_one_name and has_data_ending(name)):
                raise
            # Some servers hand out a file that they will not list.
            return [Entry(self._folder + quote(name), name, False, None, None, None)]
        if entries:  # The server may spell the folder in another case.
            self._listings[folder_of(normalise(entries[0].url))] = entries
        if self._is_one_name:
            entries = named(entries, name)
            if entries and entries[0].is_folder:
                self._names_a_file = False
                return self._walk(client, self._enter(client, entries[0]), _EVERYTHING, 0)
        return self._walk(client, entries, self.pattern, 0)

    def _avoids_link(self, link: Entry, glob: str) -> bool:
        """`latest -> 2024` would repeat the rows of a folder that the same wildcard reaches."""
        return bool(_WILDCARD.search(glob))

    def _enter(self, client: OriginClient, folder: Entry) -> list[Entry]:
        entries = self._listings[normalise(f"{folder.url}/")] = self._list(client, folder)
        return entries

    def _list(self, client: OriginClient, folder: Entry) -> list[Entry]:
        return client.list_folder(folder.url)

    def _walk(
        self, client: OriginClient, entries: list[Entry], pattern: tuple[str, ...], depth: int
    ) -> Iterator[Entry]:
        head, rest = pattern[0], pattern[1:]
        if head == "**":
            if _holds_lake(entries):
                raise PermanentError(
                    f"{self.uri} holds a lake, which would be mirrored with it."
                    " Name the files with a glob, or keep the lake in a folder of its own."
                )
            yield from self._walk(client, entries, rest, depth)
            rest = pattern
        for entry in entries:
            if not matches(entry.name, head) or entry.is_folder != bool(rest):
                continue
            if not entry.is_folder or (entry.is_link and self._avoids_link(entry, head)):
                yield entry
            else:
                if depth == _MAX_DEPTH:
                    raise PermanentError(
                        f"{entry.url} is over {_MAX_DEPTH} folders deep, so links may form a loop."
                        " Name the files with a glob."
                    )
                inside = self._enter(client, entry)
                # A lake inside the folder would otherwise be mirrored into itself.
                if not _holds_lake(inside):
                    yield from self._walk(client, inside, rest, depth + 1)


class ServerSource(FileSource):
    """On a server that lists its folders: FTP, SFTP, a bucket, or that of a plug-in."""

    def __init__(self, uri: str) -> None:
        # Split by hand: in a glob, ? and # start neither a query nor a fragment.
        root = "/".join(uri.split("/")[:3])
        root, path = root_of(root), uri.removeprefix(root)
        if not unquote(path).isprintable():
            raise UsageError(f"{uri}: the path holds a control character.")
        names = [name for name in path.split("/") if name not in ("", ".")]
        fixed, pattern = split_glob(names, is_folder=path.endswith("/"))
        folder = "/".join([root, *fixed, ""])
        super().__init__(root + path, folder, tuple(name_in(name) for name in pattern))


class LocalSource(FileSource):
    is_local = True

    def __init__(self, uri: str) -> None:
        text = local_path(uri) if uri.startswith("file:") else uri
        path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path raises for ~nobody)
        # Whatever exists is meant as it is written, even with brackets in its name.
        existing = next(place for place in (path, *path.parents) if _is_there(place))
        names = rest = path.relative_to(existing).parts
        if not rest and not Path(system.long_path(existing)).is_dir():
            existing, rest, names = existing.parent, (existing.name,), (glob.escape(existing.name),)
        is_folder = text.endswith(("/", os.sep))
        fixed, pattern = split_glob(names, is_folder)
        folder = existing.resolve()
        super().__init__(
            f"{folder.joinpath(*rest)}{'/' * is_folder}",
            normalise(url_of(folder.joinpath(*fixed))).removesuffix("/") + "/",
            tuple(name_in(quote(os.fsencode(name))) for name in pattern),
        )

    def _avoids_link(self, link: Entry, glob: str) -> bool:
        """On disk the target is known, so `*` follows a link that leads out of its folder."""
        path = Path(local_path(link.url))
        return glob == "**" or (
            path.resolve().parent == path.parent and matches(path.resolve().name, glob)
        )


def split_glob(names: Sequence[str], is_folder: bool) -> tuple[Sequence[str], tuple[str, ...]]:
    """The fixed folders of a path, and the pattern for what lies under them."""
    if is_folder or not names:
        names = [*names, *_EVERYTHING]
    elif names[-1] == "**":
        names = [*names, "*"]
    cut = next((at for at, name in enumerate(names) if _WILDCARD.search(name)), len(names) - 1)
    return names[:cut], tuple(names[cut:])


def _is_there(path: Path) -> bool:
    """A drive that is missing counts, and so lists as a folder that is."""
    return path == path.parent or os.path.exists(system.long_path(path))  # noqa: PTH110


def _caseless(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _table_of(name: str) -> str:
    return _caseless(name.removesuffix(endings_of(name)))


def matches(name: str, pattern: str) -> bool:
    if name.startswith(".") and not pattern.startswith("."):
        return False
    return name == pattern or fnmatchcase(name.lower(), pattern.lower())


def _fits(path: Sequence[str], pattern: Sequence[str]) -> bool:
    if not path or not pattern:
        return not path and not pattern
    if pattern[0] == "**" and _fits(path, pattern[1:]):
        return True
    rest = pattern if pattern[0] == "**" else pattern[1:]
    return matches(path[0], pattern[0]) and _fits(path[1:], rest)


def _holds_lake(entries: list[Entry]) -> bool:
    return any(entry.name == "_ingest" for entry in entries)
