"""The layouts that an archive carries for its own fixed-width members, as SIGTAP's does."""

from collections.abc import Sequence
from typing import NamedTuple

from ingest.core.errors import UsageError
from ingest.core.options import MAX_LAYOUT
from ingest.formats.blobs import Blob
from ingest.formats.errors import UnreadableError
from ingest.formats.names import is_document, name_ending, without_endings, words
from ingest.formats.text.layout import stored_layout

_LAYOUT_WORDS = {"layout", "leiaute", "input"}
_TEXT_ENDINGS = ("", ".txt", ".dat", ".asc", ".prn")


class Layout(NamedTuple):
    """It `is_own` if it is named after the member. An archive's only layout may fit any."""

    text: str
    is_own: bool


class Layouts(NamedTuple):
    """`members` are the layouts' own names, and `of` has one for each text that it may describe."""

    members: frozenset[str]
    of: dict[str, Layout]


NO_LAYOUTS = Layouts(frozenset(), {})


def carried_layouts(members: Sequence[Blob]) -> Layouts:
    named = [member for member in members if _is_named_as_layout(member.name)]
    parsed = {member.name: text for member in named if (text := _parsed(member))}
    if not parsed:
        return NO_LAYOUTS
    names = {member.name for member in members} - {member.name for member in named}
    texts = [one for one in names if name_ending(one) in _TEXT_ENDINGS and not is_document(one)]
    by_stem = {_stem(name): name for name in parsed}
    pairs = {name: by_stem[_stem(name)] for name in texts if _stem(name) in by_stem}
    if pairs:
        # SIGTAP has all its layouts once more, in one text.
        joined = [one.name for one in named if not _stem(one.name.rpartition("/")[2])]
        of = {name: Layout(parsed[layout], is_own=True) for name, layout in pairs.items()}
        return Layouts(frozenset([*pairs.values(), *joined]), of)
    if len(parsed) > 1 or not texts:
        return NO_LAYOUTS
    (only,) = parsed.values()
    return Layouts(frozenset(parsed), dict.fromkeys(texts, Layout(only, is_own=False)))


def _is_named_as_layout(name: str) -> bool:
    found, ending = _LAYOUT_WORDS.intersection(words(name.rpartition("/")[2])), name_ending(name)
    # IBGE's SAS programs are named `input`, and so is some data.
    return ending == ".sas" or bool(found - {"input"} or (found and ending == ".txt"))


def _stem(name: str) -> tuple[str, ...]:
    return tuple(word for word in words(without_endings(name)) if word not in _LAYOUT_WORDS)


def _parsed(member: Blob) -> str | None:
    try:
        return stored_layout(member.head(MAX_LAYOUT + 1))
    except (UsageError, UnreadableError):  # Damage shows again when it is read as a table.
        return None
