"""Every expected failure. The class says what happens next; the text says why and what to do."""


class IngestError(Exception):
    """Base of every error that Ingest raises on purpose."""


class UsageError(IngestError):
    """A wrong argument or setting, found before any work starts."""


class TransientError(IngestError):
    """Trying again may work. `retry_after` is the wait the other side asked for, in seconds."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UnreachableError(TransientError):
    """The origin's host took no connection, so none of its other files would fare better."""


class RefusedError(TransientError):
    """A folder would not list. FTP says the same for a missing one and for a passing fault."""


class PermanentError(IngestError):
    """Trying again would give the same result."""


class FormatError(PermanentError):
    """The file arrived whole but is corrupt, or is in a form that we cannot read."""


class NotDataError(FormatError):
    """The file is sound but holds no table: a PDF, an image, an archive of documents."""


class ConflictError(IngestError):
    """Another writer changed the lake since we looked."""


class BrokerError(IngestError):
    """The broker does not answer, or refuses us."""


class LeaseLostError(Exception):
    """The work was cancelled, or given to another host. Stop, and leave it be."""
