"""Findings, errors and descriptions in the reader's language.

They are made and stored in English. To show one, each sentence is matched against the templates
of `locale/pt_BR.po`. A sentence that fits none stays in English.

In a template, `{0}` is any text, `{0!r}` is a quoted one, `{0:,}` is a number and `row(s)` is
either form. A translation places a value with:

- `{0}`: as it is, but for a number's separators and any message inside it;
- `{0!t}`: the same, where the value is known to be our own words, however few;
- `{0!r}`: exactly as it is;
- `{0!n}`: with the separators of the numbers in it changed, as for a size;
- `{0:1=linha|linhas}`: the choice for that value, or else the last, or else the value.

A translation that equals its template marks a text that is no message.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from babel.messages import Message

PORTUGUESE = Path(__file__).parents[1] / "locale" / "pt_BR.po"
# The context of the entries that are matched only as a whole text.
DESCRIPTION = "column"
PLACEHOLDER = re.compile(r"\{(\d+)(![rtn]|:[^{}]*)?\}")

# These bound the work on any text. What is past them stays in English.
_LONGEST_TEXT = 20_000
_LONGEST_SENTENCE = 3_000
_MOST_SEARCHES = 400
_DEEPEST = 8

_NUMBER = r"-?\d[\d,]{0,26}(?:\.\d{1,9})?%?"
_QUOTED = r"""(?<!\w)(?:'[^'\n]{0,300}+'|"[^"\n]{0,300}+"|`[^`\n]{0,600}+`)(?!\w)"""
_SENTENCE_END = re.compile(rf"{_QUOTED}|((?:(?<=[.?])|(?<=\.\))) +|\n+)")
_CLAUSE_END = re.compile(rf"{_QUOTED}|([:;] |(?<=\]) )")
_ENGLISH = re.compile(r"(?<!\S)(?:the|an|is|are|was|were|has|have|not|of|to|it|its|that)(?!\S)")
# What no name has: a number or a quoted text in its place, or the shape of a sentence.
_FIRM = re.compile(
    r":,\}|!r\}|^[A-Z].*([.?]$| [a-z]+$|\} [a-z])|(^| [a-z].* )[a-z].*\.$|^\{0\},? \w+ \w+"
)
_SEPARATORS = str.maketrans(",.", ".,")


class _Template(NamedTuple):
    english: str
    portuguese: str
    # Its longest run of fixed text, and the length of all of it.
    clue: str
    weight: int
    words: int
    # A name could fit it by chance, as with `{0} or {1}`.
    is_weak: bool


def translate(text: str, language: str) -> str:
    """Plain text in "en" or "pt". Names, values and commands are left as they are."""
    if language != "pt":
        return text
    return _in_portuguese(text[:_LONGEST_TEXT]) + text[_LONGEST_TEXT:]


def read_catalogue() -> list["Message"]:
    """With the obsolete entries: earlier versions stored those, or a library words them."""
    from babel.messages.pofile import read_po

    with PORTUGUESE.open("rb") as file:
        catalogue = read_po(file)
    return [each for each in (*catalogue, *catalogue.obsolete.values()) if each.id]


@lru_cache(maxsize=1024)
def _in_portuguese(text: str) -> str:
    return _entries()[0].get(text) or _Translator().text(text, 0, is_ours=False)


class _Translator:
    def __init__(self) -> None:
        self._searches = 0

    def text(self, text: str, depth: int, is_ours: bool) -> str:
        if depth > _DEEPEST or not (is_ours or " " in text):
            return text
        cuts = [0, *(end.end() for end in _SENTENCE_END.finditer(text) if end[1]), len(text)]
        pieces, done = [text[start:end] for start, end in pairwise(cuts)], []
        while pieces and self._searches < _MOST_SEARCHES:
            # A value may hold what looks like the end of a sentence.
            for taken in range(1, min(len(pieces), 3) + 1):
                if said := self._sentence("".join(pieces[:taken]), depth, is_ours):
                    del pieces[:taken]
                    break
            else:
                said = pieces.pop(0)
                # As in `subject: cause`.
                if cut := next((end for end in _CLAUSE_END.finditer(said) if end[1]), None):
                    pieces.insert(0, said[cut.end() :])
                    said = self.text(said[: cut.start()], depth + 1, is_ours) + cut[1]
            done.append(said)
        return "".join(done + pieces)

    def _sentence(self, text: str, depth: int, is_ours: bool) -> str | None:
        self._searches += 1
        if self._searches > _MOST_SEARCHES or len(text) > _LONGEST_SENTENCE:
            return None
        core = text.strip().removesuffix(".")
        for template in _entries()[1]:
            if template.clue not in core or (template.is_weak and not is_ours):
                continue
            if found := _pattern(template.english).match(core):
                said = self._filled(template, found.groups(), depth)
                # "It has {0}." fits many sentences that are not that one.
                if template.words > 3 or not _ENGLISH.search(re.sub(_QUOTED, "", said)):
                    return text.replace(core, said, 1)
        return None

    def _filled(self, template: _Template, values: tuple[str, ...], depth: int) -> str:
        kinds = [kind for _, kind in PLACEHOLDER.findall(template.english)]

        def shown(place: re.Match[str]) -> str:
            value, kind, how = values[int(place[1])], kinds[int(place[1])], place[2] or ""
            if how.startswith(":"):
                pairs = (each.rpartition("=") for each in how[1:].split("|"))
                choices = {key: words for key, _, words in pairs}
                return choices[value] if value in choices else choices.get("", value)
            if kind == ":," or how == "!n":
                return re.sub(r"(?<=\d)[,.](?=\d)", lambda it: it[0].translate(_SEPARATORS), value)
            if kind or how == "!r":
                return value
            return self.text(value, depth + 1, is_ours=how == "!t")

        return PLACEHOLDER.sub(shown, template.portuguese)


@cache
def _pattern(english: str) -> re.Pattern[str]:
    """Each text value ends where the words after it first fit, so nothing is tried twice."""
    return re.compile(f"(?>{''.join(_pattern_parts(english))}\\Z)", re.DOTALL)


def _pattern_parts(english: str) -> Iterator[str]:
    for at, part in enumerate(re.split(r"(\{\d+(?:!r|:,)?\}|\(s\))", english)):
        if at % 2 == 0:
            yield re.escape(part)
        elif part == "(s)":
            yield "s?"
        elif part.endswith(":,}"):
            yield rf"(?<![\d,])({_NUMBER})"
        elif part.endswith("!r}"):
            yield rf""")(?>(?=\w*['"[(]|\d)((?>{_QUOTED}|.)*?)"""
        elif part == "{0}" and english.startswith(part):
            # It takes no subject, and no earlier sentence.
            yield r")(?>((?:(?![:;.] ).)*?)"
        else:
            yield ")(?>(.*?)"


@cache
def _entries() -> tuple[dict[str, str], list[_Template]]:
    """The whole texts, and the templates with the most exact first."""
    whole, templates = {}, []
    for entry in read_catalogue():
        english, portuguese = str(entry.id), str(entry.string)
        if entry.context == DESCRIPTION:
            whole[english] = portuguese
        elif portuguese and portuguese != english:
            templates.append(_template(english, portuguese))
    return whole, sorted(templates, key=lambda each: -each.weight)


def _template(english: str, portuguese: str) -> _Template:
    fixed = re.split(r"\{\d[^{}]*\}|\(s\)", english.removesuffix("."))
    words = len(re.findall("[A-Za-z]+", " ".join(fixed)))
    return _Template(
        english.removesuffix("."),
        portuguese.removesuffix("."),
        clue=max(fixed, key=len),
        weight=len("".join(fixed)),
        words=words,
        is_weak=words < 3 and not _FIRM.search(english),
    )
