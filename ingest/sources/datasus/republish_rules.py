"""The rules that compare a DATASUS listing with what is already published."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from ingest.core.model import FetchedFile, Published, RemoteFile, Unit
from ingest.core.value import replace
from ingest.sources.folders import age_key


def review(unit: Unit, published: Published) -> Unit:
    """Works on listed files, and again on fetched ones, whose hashes then decide."""
    if unit.hold:
        return unit
    # A copy has its own folders, and its times may be those of the copying.
    has_copy = bool(unit.files[0].fallback or published.files[0].fallback)
    place = _name if has_copy else _path
    before = {place(file): file for file in published.files}
    now = {place(file): file for file in unit.files}
    gone = [file for path, file in before.items() if path not in now]
    if not gone:
        return unit
    if any(path in before and _is_unchanged(file, before[path]) for path, file in now.items()):
        return replace(
            unit, hold=f"{_listed(gone)} is gone from the origin while another part is unchanged."
        )
    # A final release, or the one asked for, replaces the other even when it is older.
    is_wanted = unit.release != published.release and (
        unit.release == "final" or "release=" in unit.source
    )
    is_older = min(map(age_key, unit.files)) > min(map(age_key, published.files))
    if is_older and not (is_wanted or has_copy):
        return replace(
            unit,
            skip=f"{_listed(gone)} is gone from the origin, and only the older"
            f" {_listed(unit.files)} is left. The published version is kept.",
        )
    return unit


def _path(file: RemoteFile) -> str:
    """The server ignores case, and may be reached through a mirror."""
    return urlsplit(file.url).path.lower()


def _name(file: RemoteFile) -> str:
    return file.name.lower()


def _is_unchanged(file: RemoteFile, published: FetchedFile) -> bool:
    if isinstance(file, FetchedFile):
        return file.sha256 == published.sha256
    return (file.size, file.stamp) == (published.size, published.stamp)


def _listed(files: Sequence[RemoteFile]) -> str:
    return ", ".join(file.name for file in files)
