"""How a push tells its caller what it waits for, and learns that it must stop."""

import logging

from ingest.core.errors import LeaseLostError

log = logging.getLogger(__name__)


class Watch:
    """This one logs waits and never cancels. Its methods may be called from another thread."""

    def __init__(self, lock_seconds: int = 1800) -> None:
        """The push gives up once it has waited `lock_seconds` for one lock."""
        self.lock_seconds = lock_seconds

    def waiting_for(self, what: str | None) -> None:
        """`what` is a sentence. None says that the wait is over."""
        if what:
            log.warning("%s", what)

    def is_cancelled(self) -> bool:
        return False

    def stop_if_cancelled(self) -> None:
        if self.is_cancelled():
            raise LeaseLostError
