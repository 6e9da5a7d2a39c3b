"""One line per event on stderr: JSON, or text at a terminal. Both carry the job and the unit."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from ingest.core.settings import Settings
from ingest.core.text import printable
from ingest.core.urls import without_signatures

_CONTEXT = ("job", "unit", "mirror", "outcome")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            **{name: getattr(record, name) for name in _CONTEXT if hasattr(record, name)},
            "message": without_signatures(record.getMessage()),
        }
        trace = without_signatures(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            return json.dumps(
                {
                    **fields,
                    **getattr(record, "figures", {}),
                    "logger": record.name,
                    **({"trace": trace} if trace else {}),
                }
            )
        return "\n".join(map(printable, [" ".join(fields.values()), *trace.splitlines()]))


def start_logging(settings: Settings, level: int = logging.INFO) -> None:
    """`level` is for our own lines; libraries say only what went wrong."""
    logging.basicConfig(
        handlers=[_to_stderr(settings)], level=max(level, logging.WARNING), force=True
    )
    logging.getLogger("ingest").setLevel(level)


@contextmanager
def errors_only(settings: Settings) -> Iterator[None]:
    """For a run, whose report has its warnings. A program's own logging is left as it is."""
    logger, handler = logging.getLogger("ingest"), _to_stderr(settings)
    handler.setLevel(logging.ERROR)
    if not logging.root.handlers:
        logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _to_stderr(settings: Settings) -> logging.Handler:
    is_terminal = bool(sys.stderr and sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Formatter(settings.log_format == "json" or not (settings.log_format or is_terminal))
    )
    return handler
