"""Readers say what is wrong; `naming_file` adds which file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ingest.core.errors import FormatError
from ingest.core.findings import Finding

EMPTY = "empty"
PROSE = "plain text"
HTML = "an HTML page"
XML = "an XML document"
LONE_OBJECT = "a JSON object with no array of records"
BINARY = "binary data of an unknown kind"


class DoubtError(FormatError):
    """`convert` wrote nothing, as there is a doubt among the `findings`."""

    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = list(findings)


class UnreadableError(Exception):
    """The file is damaged, past a limit, or in a dialect that we lack."""


class DamagedError(UnreadableError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. The file is damaged or incomplete; get a new copy.")


class NoTableError(Exception):
    """The file is something else. The message is a noun: "a PDF document"."""

    def __init__(self, what: str, may_be_data: bool = False) -> None:
        super().__init__(what)
        self.may_be_data = may_be_data


@contextmanager
def naming_file(name: str) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise FormatError(f"{name}: {error}") from None
