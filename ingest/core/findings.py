"""Whatever Ingest notices about data: a note, or a doubt. There is no third level.

A note says what Ingest did, and the result is right if nobody reads it. A doubt says that the
result may be wrong, partial, doubled or leaking, so it is not published until someone settles it.
"""

import re
from collections.abc import Collection, Iterable
from typing import Annotated, Literal, get_args

from pydantic import AliasChoices, BeforeValidator, Field

from ingest.core.value import Value, replace

# The codes of doubts. Users give them to --allow, so a code keeps its name for good.
DoubtCode = Literal[
    # Against the last version
    "rows-lost",
    "columns-lost",
    "tables-lost",
    # In the download
    "size-differs",
    "hash-differs",
    "count-differs",
    "unproven",
    "still-uploading",
    "one-page",
    "rows-moved",
    # In the file
    "error-body",
    "cut-row",
    "bad-member",
    "dialect",
    "header",
    "encoding",
    "cells-lost",
    "no-checksum",
    # In the listing or the dataset
    "part-missing",
    "listing-incomplete",
    "doubled",
    "other-table",
    # Leaks
    "looks-dropped",
    "dropped-column",
    # There is nothing to publish.
    "unreadable",
    "failed",
]
NEVER_ALLOWED: frozenset[str] = frozenset(
    {"error-body", "cut-row", "looks-dropped", "dropped-column", "unreadable", "failed"}
)
NEVER_ACCEPTED: frozenset[str] = frozenset({"dropped-column", "unreadable", "failed"})
# These may pass with no change in the file's size or time.
OF_THE_DOWNLOAD: frozenset[str] = frozenset(
    {
        "size-differs",
        "hash-differs",
        "count-differs",
        "unproven",
        "still-uploading",
        "one-page",
        "rows-moved",
    }
)


def check_allowed(codes: tuple[str, ...]) -> tuple[str, ...]:
    allowable = sorted(set(get_args(DoubtCode)) - NEVER_ALLOWED)
    for code in codes:
        if code in NEVER_ALLOWED:
            raise ValueError(
                f"{code} cannot be allowed for every night. `ingest accept` settles one file"
            )
        if code not in allowable:
            raise ValueError(f"{code[:40]!r} is no doubt. The codes are {', '.join(allowable)}")
    return codes


class Finding(Value):
    """`subject` names the file, table or source. `cause` and `remedy` are whole sentences."""

    level: Literal["note", "doubt"]
    code: str
    subject: str = ""
    cause: str
    remedy: str = ""

    @property
    def text(self) -> str:
        """With the subject in front, unless the cause names it."""
        is_named = re.search(rf"(?<![\w-]){re.escape(self.subject)}(?![\w-])", self.cause)
        prefix = "" if is_named or not self.subject else f"{self.subject}: "
        return f"{prefix}{self.cause} {self.remedy}".rstrip()


def note(code: str, cause: str, remedy: str = "", subject: str = "") -> Finding:
    return Finding(level="note", code=code, subject=subject, cause=cause, remedy=remedy)


def doubt(code: DoubtCode, cause: str, remedy: str = "", subject: str = "") -> Finding:
    """The remedy names the reading option, if one would help. A hold adds `ingest accept`."""
    return Finding(level="doubt", code=code, subject=subject, cause=cause, remedy=remedy)


def doubts(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.level == "doubt"]


def notes(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.level == "note"]


def texts(findings: Iterable[Finding]) -> list[str]:
    return list(dict.fromkeys(finding.text for finding in findings))


def about(subject: str, findings: Iterable[Finding]) -> list[Finding]:
    """Name the subject of those that have none."""
    return [each if each.subject else replace(each, subject=subject) for each in findings]


def settled(findings: Iterable[Finding], codes: Collection[str], how: str) -> list[Finding]:
    """The doubts of these codes become notes, which say `how` they were settled."""
    return [
        replace(each, level="note", remedy=how)
        if each.level == "doubt" and each.code in codes
        else each
        for each in findings
    ]


def _stored(values: object) -> object:
    """Queued messages and reports of earlier releases have texts under `warnings`."""
    if not isinstance(values, list | tuple):
        return values
    return [note("warning", each) if isinstance(each, str) else each for each in values]


Findings = Annotated[
    tuple[Finding, ...],
    BeforeValidator(_stored),
    Field(validation_alias=AliasChoices("findings", "warnings")),
]
