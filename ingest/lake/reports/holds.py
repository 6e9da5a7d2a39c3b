"""A hold as its reader sees it: each doubt with the command that settles it."""

from collections.abc import Sequence

from ingest.core.findings import NEVER_ACCEPTED, NEVER_ALLOWED, Finding, doubt, doubts
from ingest.core.model import Hold
from ingest.core.text import shell_line
from ingest.core.value import replace


def is_acceptable(hold: Hold) -> bool:
    return NEVER_ACCEPTED.isdisjoint(each.code for each in doubts(hold.findings)) and bool(
        hold.files or hold.listed
    )


def findings_of(hold: Hold, location: str, dataset: str, name: str) -> tuple[Finding, ...]:
    """The lake stores no command, since it may be moved."""
    # The holds of earlier releases have only their text.
    stored = hold.findings or (doubt("rows-lost", hold.reason),)
    command = _command(hold, location, dataset, name)
    return tuple(
        replace(each, remedy=f"{each.remedy} {command}".strip()) if each.level == "doubt" else each
        for each in stored
    )


def text_of(hold: Hold, location: str, dataset: str, name: str) -> str:
    return f"{hold.reason} {_command(hold, location, dataset, name)}".strip()


def reason_of(findings: Sequence[Finding], name: str, *, is_published: bool) -> str:
    told = [*doubts(findings), *(each for each in findings if each.code == "changes")]
    texts = [replace(each, subject="").text if each.subject == name else each.text for each in told]
    state = "The old version stays." if is_published else "Nothing was published."
    return " ".join([*dict.fromkeys(texts), state])


def _command(hold: Hold, location: str, dataset: str, name: str) -> str:
    if not is_acceptable(hold):
        return ""
    command = shell_line(["ingest", "accept", location, dataset, f"{name}@{hold.fingerprint}"])
    text = f"If it is right as it is, run `{command}`."
    codes = sorted({each.code for each in doubts(hold.findings)})
    if hold.recurs and NEVER_ALLOWED.isdisjoint(codes):
        text += f" This doubt has come before. If it is usual here, use --allow {','.join(codes)}."
    return text
