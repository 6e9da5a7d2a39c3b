"""A file, a folder or a glob, on an FTP server or on disk."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote, unquote, unquote_to_bytes

from ingest.errors import PermanentError, RefusedError, UsageError
from ingest.interfaces import OriginClient
from ingest.model import Entry, RemoteFile, Unit, UnitState
from ingest.settings import Settings
from ingest.sources.base import NothingListedError
from ingest.sources.folders import list_if_present, named
from ingest.sources.naming import dataset_of_folder, has_data_ending, name_in, root_of, stem_of
from ingest.sources.portals.format_preference import OTHER_FORMAT

_WILDCARD = re.compile(r"[*?\[]")
_EVERYTHING = ("**", "*")
_MAX_DEPTH = 32


@dataclass(frozen=True)
class FileSource:
    """`base` is the URL of the deepest fixed folder; `pattern` has one name or glob per level."""

    spelling: str
    is_local: bool
    base: str
    pattern: tuple[str, ...]
    _visited: set[str] = field(default_factory=set)

    def units(self, browser: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        found = {_identify(entry.url): entry for entry in self._find(browser)}
        if not found:
            raise NothingListedError(f"{self.spelling}: no such file, or no file matches.")
        compressed = {url[:-4] for url in found if url.lower().endswith(".dbc")}
        for url in sorted(found, key=lambda url: (age_of(found[url]), url)):
            twin = url.lower().endswith(".dbf") and url[:-4] in compressed
            yield Unit(
                id=url,
                source=url,
                dataset=dataset_of_folder(url.rpartition("/")[0]),
                name=stem_of(found[url].name),
                files=(remote_file(found[url]),),
                skip=f"{OTHER_FORMAT} DBC is taken instead." if twin else None,
            )

    def datasets(self) -> Collection[str]:
        return {dataset_of_folder(url) for url in (self.base, *self._visited)}

    def covers(self, standing: UnitState) -> bool:
        if not standing.unit_id.startswith(self.base):
            return False
        path = [name_in(name) for name in standing.unit_id.removeprefix(self.base).split("/")]
        return path[0] == self.pattern[0] if self._is_one_name else _fits(path, self.pattern)

    @property
    def _is_one_name(self) -> bool:
        """Which may be a file's or a folder's."""
        return len(self.pattern) == 1 and not _WILDCARD.search(self.pattern[0])

    def _find(self, browser: OriginClient) -> Iterable[Entry]:
        name = self.pattern[0]
        try:
            entries = list_if_present(browser, self.base) or []
        except RefusedError:
            if not (self._is_one_name and has_data_ending(name)):
                raise
            # Some servers hand out a file that they will not list.
            return [Entry(self.base + quote(name), name, False, None, None, None)]
        if self._is_one_name:
            entries = named(entries, name)
            if entries and entries[0].is_folder:
                return self._walk(browser, self._enter(browser, entries[0]), _EVERYTHING, 0)
        return self._walk(browser, entries, self.pattern, 0)

    def _enter(self, browser: OriginClient, folder: Entry) -> list[Entry]:
        self._visited.add(folder.url)
        return browser.list_folder(folder.url)

    def _walk(
        self, browser: OriginClient, entries: list[Entry], pattern: tuple[str, ...], depth: int
    ) -> Iterator[Entry]:
        head, rest = pattern[0], pattern[1:]
        if head == "**":
            if _holds_lake(entries):
                raise PermanentError(
                    f"{self.spelling} holds a lake, which would be mirrored with it."
                    " Name the files with a glob, or keep the lake in a folder of its own."
                )
            yield from self._walk(browser, entries, rest, depth)
            rest = pattern
        for entry in entries:
            if not _matches(entry.name, head) or entry.is_folder != bool(rest):
                continue
            if not entry.is_folder:
                yield entry
            elif head != "**" or not _is_local_link(entry):
                if depth == _MAX_DEPTH:
                    raise PermanentError(
                        f"{entry.url} is over {_MAX_DEPTH} folders deep, so links may form a loop."
                        " Name the files with a glob."
                    )
                inside = self._enter(browser, entry)
                # A lake inside the folder would otherwise be mirrored into itself.
                if not _holds_lake(inside):
                    yield from self._walk(browser, inside, rest, depth + 1)


def parse_ftp(spelling: str) -> FileSource:
    # Split by hand: in a glob, ? and # start neither a query nor a fragment.
    root, path = re.split(r"(?<=//)([^/]*)", spelling, maxsplit=1)[1:]
    root = root_of(f"{spelling.partition(':')[0]}://{root}")
    if not unquote(path).isprintable():
        raise UsageError(f"{spelling}: the path holds a control character.")
    names = [name for name in path.split("/") if name not in ("", ".")]
    fixed, pattern = _split(names, is_folder=path.endswith("/"))
    base = _identify("/".join([root, *fixed, ""]))
    return FileSource(root + path, False, base, tuple(name_in(name) for name in pattern))


def parse_path(spelling: str) -> FileSource:
    path = Path(os.path.expanduser(spelling)).absolute()  # noqa: PTH111 (Path raises for ~nobody)
    # Whatever exists is meant as it is written, even with brackets in its name.
    existing = next(place for place in (path, *path.parents) if os.path.exists(place))  # noqa: PTH110
    rest = path.relative_to(existing).parts
    names = rest
    if not rest and not existing.is_dir():
        existing, rest, names = existing.parent, (existing.name,), (glob.escape(existing.name),)
    is_folder = spelling.endswith("/")
    fixed, pattern = _split(names, is_folder)
    folder = existing.resolve()
    base = folder.joinpath(*fixed).as_uri().removesuffix("/") + "/"
    pattern = tuple(name_in(quote(os.fsencode(name))) for name in pattern)
    return FileSource(f"{folder.joinpath(*rest)}{'/' * is_folder}", True, base, pattern)


def remote_file(entry: Entry) -> RemoteFile:
    return RemoteFile(
        url=entry.url, name=entry.name, size=entry.size, stamp=entry.stamp, modified=entry.modified
    )


def age_of(file: Entry | RemoteFile) -> float:
    """A sort key that puts the newest first, and files with no time last."""
    return -file.modified.timestamp() if file.modified else 0.0


def _split(names: Sequence[str], is_folder: bool) -> tuple[Sequence[str], tuple[str, ...]]:
    if is_folder or not names:
        names = [*names, *_EVERYTHING]
    elif names[-1] == "**":
        names = [*names, "*"]
    cut = next((at for at, name in enumerate(names) if _WILDCARD.search(name)), len(names) - 1)
    return names[:cut], tuple(names[cut:])


def _identify(url: str) -> str:
    """One URL for a file, however its path was escaped."""
    scheme, _, rest = url.partition("://")
    host, _, path = rest.partition("/")
    return f"{scheme}://{host}/{quote(unquote_to_bytes(path))}"


def _matches(name: str, pattern: str) -> bool:
    if name.startswith(".") and not pattern.startswith("."):
        return False
    return name == pattern or fnmatchcase(name.lower(), pattern.lower())


def _fits(path: Sequence[str], pattern: Sequence[str]) -> bool:
    if not path or not pattern:
        return not path and not pattern
    if pattern[0] == "**" and _fits(path, pattern[1:]):
        return True
    rest = pattern if pattern[0] == "**" else pattern[1:]
    return _matches(path[0], pattern[0]) and _fits(path[1:], rest)


def _holds_lake(entries: list[Entry]) -> bool:
    return any(entry.name == "_ingest" for entry in entries)


def local_path(url: str) -> str:
    return os.fsdecode(unquote_to_bytes(re.sub(r"(?i)^file://(localhost)?", "", url)))


def _is_local_link(entry: Entry) -> bool:
    return entry.url.startswith("file:") and Path(local_path(entry.url)).is_symlink()
