"""Every note, refusal and heading of a table, in English and Portuguese, from messages.toml."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ingest.core.errors import UsageError

Language = Literal["en", "pt"]

_MOST_LISTED = 12
_PORTUGUESE_DIGITS = str.maketrans(",.", ".,")


class Sentence(NamedTuple):
    """A number among the `values` gets separators, so give a year as text."""

    key: str
    values: Mapping[str, object]

    def text(self, language: Language) -> str:
        shown = {name: _shown(value, language) for name, value in self.values.items()}
        return _in(language, _texts()["messages"][self.key]).format_map(shown)


class RefusalError(UsageError):
    """The question has no right answer from these data. `message.key` names the reason."""

    def __init__(self, key: str, /, **values: object) -> None:
        self.message = Sentence(key, values)
        self.language: Language = "en"

    def __str__(self) -> str:
        return self.message.text(self.language)


def message(key: str, /, **values: object) -> Sentence:
    return Sentence(key, values)


def heading(name: str, language: Language) -> str:
    """Of a column that Ingest adds, or of a part of a page. Any other name stays as it is."""
    pair = _texts()["headings"].get(name)
    return _in(language, pair) if pair else name


def number(value: float, language: Language, places: int = 0) -> str:
    text = f"{value:,.{places}f}" if places or isinstance(value, float) else f"{value:,}"
    return text.translate(_PORTUGUESE_DIGITS) if language == "pt" else text


def _shown(value: object, language: Language) -> str:
    if isinstance(value, Sentence):
        return value.text(language)
    if isinstance(value, int):
        return number(value, language)
    if not isinstance(value, list | tuple):
        return str(value)
    listed = ", ".join(_shown(item, language) for item in value[:_MOST_LISTED])
    more = len(value) - _MOST_LISTED
    return message("and-more", some=listed, more=more).text(language) if more > 0 else listed


def _in(language: Language, pair: list[str]) -> str:
    return pair[language == "pt"]


@cache
def _texts() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
