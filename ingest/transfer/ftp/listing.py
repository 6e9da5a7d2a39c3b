"""FTP listings in the MS-DOS, Unix and MLSD styles.

Times keep the server's own clock and are labelled UTC, so that any two can be compared.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from urllib.parse import quote

from ingest.core.errors import PermanentError
from ingest.core.model import Entry
from ingest.core.text import readable


class _Line(NamedTuple):
    name: str
    is_folder: bool = False
    size: int | None = None
    stamp: str | None = None
    modified: datetime | None = None
    is_link: bool = False


_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DOS = re.compile(
    r"(\d\d-\d\d-\d\d(?:\d\d)? +\d\d?:\d\d(?: ?[AP]M)?) +(?:<(?:DIR|JUNCTION)> +|(\d[\d,]*) )(.+)",
    re.ASCII | re.IGNORECASE,
)
_UNIX = re.compile(
    r"([-dlbcps])[-a-z]{9}\S? +(?:\S+ +){1,5}?(\d+) +"
    rf"((?:{'|'.join(_MONTHS)}) +\d\d? +(?:\d\d?:\d\d|\d{{4}})|\d{{4}}-\d\d-\d\d \d\d:\d\d) (.+)",
    re.ASCII | re.IGNORECASE,
)
_MLSD = re.compile(r"((?:[\w.-]+=[^; ]*;)+) (.+)", re.ASCII)
_FILLER = re.compile(r"\s*(total \d+\S*)?\s*", re.IGNORECASE)


def parse_listing(folder_url: str, listing: bytes) -> list[Entry]:
    """Entries' URLs carry the server's own bytes, whatever their encoding."""
    base = folder_url.rstrip("/")
    entries = []
    for line in listing.decode("latin-1").replace("\r\n", "\n").split("\n"):
        facts = _parse_line(line)
        if facts is None:
            continue
        name = facts.name.rstrip("/").rpartition("/")[2].encode("latin-1")
        if name not in (b"", b".", b".."):
            entries.append(Entry(f"{base}/{quote(name)}", readable(name), *facts[1:]))
    return entries


def _parse_line(line: str) -> _Line | None:
    for pattern, parse in _STYLES:
        if match := pattern.fullmatch(line):
            try:
                return parse(*match.groups())
            except ValueError:
                break
    if _FILLER.fullmatch(line):
        return None
    raise PermanentError(
        f"the listing has a line in no known style (MS-DOS, Unix, MLSD): '{line[:200]}'."
    )


def _dos(when: str, size: str | None, name: str) -> _Line:
    length = int(size.replace(",", "")) if size else None
    return _Line(name, size is None, length, *_dos_time(when))


def _dos_time(when: str) -> tuple[str, datetime]:
    month, day, year, hour, minute = map(int, re.findall(r"\d+", when))
    if year < 100:
        year += 1900 if year >= 70 else 2000
    if when[-1] in "Mm":
        hour = hour % 12 + (12 if when[-2] in "Pp" else 0)
    return _stamped(datetime(year, month, day, hour, minute, tzinfo=UTC))


def _unix(kind: str, size: str, when: str, name: str) -> _Line:
    if kind == "l":  # The size and time are the link's own.
        return _Line(name.partition(" -> ")[0], is_link=True)
    return _Line(name, kind == "d", None if kind == "d" else int(size), *_unix_time(when))


def _unix_time(when: str) -> tuple[str, datetime]:
    if when[0].isdigit():
        return _stamped(datetime.fromisoformat(when).replace(tzinfo=UTC))
    month_name, day, rest = when.split()
    month = _MONTHS.index(month_name.lower()) + 1
    if ":" not in rest:
        return _stamped(datetime(int(rest), month, int(day), tzinfo=UTC))
    # With no year, it is the last such day. The margin allows for the server's time zone.
    latest = datetime.now(UTC) + timedelta(days=2)
    year = latest.year - ((month, int(day)) > (latest.month, latest.day))
    hour, minute = map(int, rest.split(":"))
    return _stamped(datetime(year, month, int(day), hour, minute, tzinfo=UTC))


def _stamped(time: datetime) -> tuple[str, datetime]:
    return time.isoformat()[:16], time


def _mlsd(text: str, name: str) -> _Line | None:
    facts = dict(fact.split("=", 1) for fact in text[:-1].lower().split(";"))
    kind, size, stamp = facts.get("type", "file"), facts.get("size"), facts.get("modify")
    if kind in ("cdir", "pdir"):
        return None
    if kind not in ("file", "dir"):
        return _Line(name, is_link="link" in kind)
    is_folder = kind == "dir"
    length = int(size) if size and not is_folder else None
    return _Line(name, is_folder, length, stamp, parse_mdtm(stamp))


def parse_mdtm(stamp: str | None) -> datetime | None:
    """Read YYYYMMDDHHMMSS, as MLSD and MDTM give it."""
    try:
        return datetime.fromisoformat(f"{stamp[:8]}T{stamp[8:14]}Z") if stamp else None
    except ValueError:
        return None


_STYLES: list[tuple[re.Pattern[str], Callable[..., _Line | None]]] = [
    (_DOS, _dos),
    (_UNIX, _unix),
    (_MLSD, _mlsd),
]
