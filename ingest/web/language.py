"""The reader's language: which it is, and the pages' messages, numbers and dates in it.

The Portuguese is in `locale/pt_BR.po`, which is read as it stands. `script.js` shows times in
the reader's zone.
"""

import io
import re
from contextvars import ContextVar
from datetime import date
from decimal import Decimal
from functools import cache
from gettext import GNUTranslations, NullTranslations
from importlib.resources import files
from typing import Literal

from babel import dates, numbers
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from humanize import naturalsize
from starlette.requests import Request

from ingest.core.translation import translate

Language = Literal["en", "pt"]

COOKIE = "ingest_language"
LANGUAGE: ContextVar[Language] = ContextVar("language", default="en")
LOCALES: dict[Language, str] = {"en": "en", "pt": "pt_BR"}
PORTUGUESE = files("ingest.web") / "locale" / "pt_BR.po"

_WISH = re.compile(r"(?i)(?:^|,)\s*(en|pt)\b[\w-]*\s*(?:;\s*q=([01](?:\.[0-9]*)?))?")


def language_of(request: Request) -> Language:
    """What the switch has set, or else what the browser likes best."""
    wishes = _WISH.findall(request.headers.get("accept-language", ""))
    wishes.sort(key=lambda wish: -float(wish[1] or 1))
    liked = next((code.lower() for code, weight in wishes if float(weight or 1)), "en")
    return "pt" if request.cookies.get(COOKIE, liked) == "pt" else "en"


def locale() -> str:
    return LOCALES[LANGUAGE.get()]


def gettext(message: str, /, **values: object) -> str:
    """A whole number among the `values` gets separators, so give a year as text."""
    return _filled(_catalogue(LANGUAGE.get()).gettext(message), values)


def ngettext(one: str, many: str, count: int, /, **values: object) -> str:
    """The message calls the count `num`."""
    return _filled(_catalogue(LANGUAGE.get()).ngettext(one, many, count), values | {"num": count})


def gettext_noop(message: str) -> str:
    """Marks a message that is translated later, when the reader is known."""
    return message


def translated(text: str) -> str:
    """A finding, an error or a description, which the other packages word in English."""
    return translate(text, LANGUAGE.get())


def number(value: float, pattern: str | None = None) -> str:
    return numbers.format_decimal(value, pattern, locale())


def fraction(value: float | Decimal) -> str:
    """With every digit that it has."""
    return str(value).replace(".", numbers.get_decimal_symbol(locale()))


def size(count: int) -> str:
    return naturalsize(count).replace(".", numbers.get_decimal_symbol(locale()))


def day(value: date) -> str:
    return dates.format_date(value, "dd/MM/y" if LANGUAGE.get() == "pt" else "y-MM-dd")


def period(text: str) -> str:
    """A year, a month such as 2024-02, or a span such as 2024-02..2024-05."""
    if LANGUAGE.get() == "pt":
        text = re.sub(r"(?<![\w-])([0-9]{4})-([0-9]{2})(?![\w-])", r"\2/\1", text)
    first, dots, last = text.partition("..")
    return gettext("%(first)s to %(last)s", first=first, last=last) if dots else text


def _filled(message: str, values: dict[str, object]) -> str:
    shown = {name: number(it) if isinstance(it, int) else it for name, it in values.items()}
    return message % shown if values else message


@cache
def _catalogue(language: Language) -> NullTranslations:
    if language == "en":
        return NullTranslations()
    compiled = io.BytesIO()
    with PORTUGUESE.open("rb") as source:
        write_mo(compiled, read_po(source))
    return GNUTranslations(io.BytesIO(compiled.getvalue()))
