"""What the name of a file, a sheet or a column says."""

import re
from pathlib import PurePosixPath
from unicodedata import normalize

_ENDINGS = re.compile(r"(?i)(\.[a-z]\w{1,6}|\.7z)?(\.(gz|bz2|xz|zst))?\Z")
_DOCUMENT = re.compile(r"(?i)(\A|/)(read.?me|leia.?me|licen[cs]|copying)[^/]*\Z|\.(md|rst|sql)\Z")


def words(name: str) -> list[str]:
    """In lower case and without accents: `nomeDaMãe_2` gives nome, da, mae and 2."""
    plain = re.sub("[\u0300-\u036f]", "", normalize("NFKD", name))
    return re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", plain).casefold())


def without_endings(name: str) -> str:
    """`cases.csv.gz` becomes `cases`."""
    path = PurePosixPath(name)
    return str(path.parent / _ENDINGS.sub("", path.name, count=1))


def name_ending(name: str) -> str:
    """That of `cases.CSV.gz` is `.csv.gz`."""
    return PurePosixPath(name).name.removeprefix(PurePosixPath(without_endings(name)).name).lower()


def is_web_page(name: str) -> bool:
    return name.lower().endswith((".html", ".htm"))


def is_document(name: str) -> bool:
    return bool(_DOCUMENT.search(name))
