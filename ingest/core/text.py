"""Making origins' text safe to show and to use as a name."""

import difflib
import re
import shlex
import sys
import unicodedata
from collections.abc import Iterable, Sequence

_NAME_BYTES = 120


def readable(raw: bytes) -> str:
    """Bytes in an encoding that is not known: UTF-8 if they can be, else Latin-1."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def printable(text: str) -> str:
    """Escape what a terminal or log would obey: controls, line breaks, direction marks."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def safe_name(text: str, fallback: str = "file") -> str:
    """One path segment that is neither hidden, a Hive partition nor a glob. Keeps its ending."""
    name = re.sub(r"[^\w.$+-]+", "_", unicodedata.normalize("NFC", text))
    name = re.sub(r"_?\.[._]*", ".", name).strip("._")
    encoded = name.encode()
    if len(encoded) > _NAME_BYTES:
        name = (encoded[: _NAME_BYTES - 20] + encoded[-20:]).decode(errors="ignore")
    return name or fallback


def shell_word(word: str) -> str:
    """Quoted for this system's shell. On Windows that is PowerShell, and cmd if both can agree."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"(?!@)[\w@./\\:=+-]+", word):
        return word
    if not re.search(r'[$`"\u201c-\u201e]|\\$', word):
        return f'"{word}"'
    return "'" + re.sub(r"['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def shell_line(words: Iterable[str]) -> str:
    """A command, or a part of one, for the user to copy."""
    return " ".join(map(shell_word, words))


def some_of(names: Sequence[str], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def fold(text: str) -> str:
    """The text without case or accents, for comparing."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence to add to an error, or nothing when no choice is close."""
    by_folded = {fold(choice): choice for choice in choices}
    close = difflib.get_close_matches(fold(word), by_folded, n=3, cutoff=0.5)
    return f" Did you mean {' or '.join(by_folded[match] for match in close)}?" if close else ""
