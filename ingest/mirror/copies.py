"""When a copy of an origin may replace a unit's published version.

A copy may lag, and its times may be those of the copying. So it needs other evidence.
"""

from collections.abc import Sequence

from ingest.core.errors import PermanentError
from ingest.core.findings import Finding, note
from ingest.core.model import FetchedFile, Published, RemoteFile, Unit, UnitState, same_bytes
from ingest.core.options import ConvertOptions
from ingest.core.value import replace
from ingest.lake.metadata.manifest import Manifest
from ingest.mirror.outcome import UnitOutcome, held
from ingest.sources.registry import review


def is_shown_newer(unit: Unit, published: Published) -> bool:
    """Bytes that the unit has had before overrule this, once they are fetched."""
    if review(unit, published).hold:
        return False
    if unit.is_confirmed and not have_same_sizes(unit.files, published.files):
        return True
    if unit.release != published.release:
        return unit.release == "final"
    # A copy moves only forward.
    return unit.fallback == published.files[0].fallback


def must_convert(state: UnitState, options: ConvertOptions, force: bool) -> bool:
    """Whether the published bytes are needed again, so that keeping the version will not do."""
    return force or not (state.intact and state.published and state.published.options == options)


def is_worth_fetching(unit: Unit, state: UnitState, options: ConvertOptions, force: bool) -> bool:
    published = state.published
    return not published or is_shown_newer(unit, published) or must_convert(state, options, force)


def keep_stored(
    unit: Unit, state: UnitState, options: ConvertOptions, force: bool, lake: str
) -> UnitOutcome:
    """A unit that is published or held, and that no copy of its silent origin has."""
    if state.hold:
        return held(state.hold, lake, unit)
    if must_convert(state, options, force):
        return UnitOutcome("failed", error=_unavailable(unit))
    return UnitOutcome("unchanged", state.published)


def refuse_lag(
    unit: Unit, files: Sequence[FetchedFile], old: Published, stored: Manifest, is_needed: bool
) -> UnitOutcome | None:
    """Keep the published version, unless the copy's other bytes are newer.

    `is_needed` if that version must be converted again.
    """
    fetched = replace(unit, files=tuple(files))
    is_earlier = any(same_bytes(each.files, files) for each in stored.versions)
    if is_shown_newer(fetched, old) and not is_earlier:
        return None
    if fetched.is_confirmed or is_needed:
        raise PermanentError(_unavailable(fetched))
    finding = _lags(fetched) if is_earlier else kept(fetched, old)
    return UnitOutcome("unchanged", old, findings=[finding])


def have_same_sizes(these: Sequence[RemoteFile], those: Sequence[RemoteFile]) -> bool:
    return _sizes(these) == _sizes(those)


def kept(unit: Unit, published: Published) -> Finding:
    giver = published.files[0].fallback or "the origin"
    cause = (
        f"The copy {unit.fallback} has another version, and nothing shows that it is newer."
        f" The lake keeps what {giver} gave."
    )
    return note("copy-differs", cause)


def _lags(unit: Unit) -> Finding:
    cause = f"The copy {unit.fallback} lags: it has an earlier version. The lake keeps its own."
    return note("copy-lags", cause)


def unlike_origin(unit: Unit) -> Finding:
    cause = f"The origin listed other sizes than the copy {unit.fallback} has, so the copy may lag."
    return note("copy-lags", cause)


def _unavailable(unit: Unit) -> str:
    return (
        f"{unit.name} must be fetched again. Its origin does not answer, and no copy has the"
        " version that is needed. Run again when it answers."
    )


def taken(unit: Unit) -> Finding:
    return note("from-copy", f"It came from the copy {unit.fallback}: the origin did not answer.")


def _sizes(files: Sequence[RemoteFile]) -> list[tuple[str, int | None]]:
    return [(file.name.lower(), file.size) for file in files]
