"""Why a push failed, as a code that stays the same while the cause does."""

import re
from collections.abc import Sequence

from ingest.core.errors import IngestError, PermanentError
from ingest.core.findings import Finding, texts
from ingest.lake.storage.object_keys import digest


class PushHeldError(PermanentError):
    """The push could harm the table or its readers, so it waits for a person's decision."""

    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


def held(doubts: Sequence[Finding]) -> IngestError:
    error = PushHeldError(" ".join(texts(doubts)), doubts)
    return coded(error, "+".join(doubt.code for doubt in doubts))


def coded(error: IngestError, cause: str) -> IngestError:
    vars(error)["cause"] = cause
    return error


def cause_of(error: IngestError) -> str:
    """An error that was given no code is known by its text, less any numbers and ids."""
    wording = re.sub(r"\w*\d\w*", "", str(error))
    return str(vars(error).get("cause") or f"error-{digest(wording)[:8]}")
