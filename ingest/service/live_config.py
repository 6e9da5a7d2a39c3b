"""A config file that is edited while the service runs."""

import logging
import time
from collections.abc import ItemsView, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ingest.core.errors import UsageError
from ingest.core.urls import without_signatures
from ingest.service.config import load_config
from ingest.service.jobs.schedules import MirrorState

log = logging.getLogger(__name__)

# A file that is still being written may be valid, and yet lack a push's `where`.
_STILL_SECONDS = 1


class LiveConfig(Mapping[str, MirrorState]):
    """The mirrors of the file's last good version. `error` says why a later one was refused."""

    def __init__(self, path: Path, lake: str | None = None) -> None:
        """`lake` beats the file's. A file that is wrong from the start raises UsageError."""
        self.path = path.absolute()
        self.error: str | None = None
        self._given_lake = lake
        self._seen = self._read()
        self._load()

    def refresh(self) -> None:
        if (text := self._read()) == self._seen:
            return
        with suppress(OSError):
            if abs(time.time() - self.path.stat().st_mtime) < _STILL_SECONDS:
                return
        self._seen = text
        try:
            self._load()
        except UsageError as error:
            self.error = without_signatures(str(error))
            log.error("%s The last good config stays in use.", error)
        else:
            self.error = None
            log.info("Loaded %s again.", self.path)

    def _read(self) -> bytes | None:
        with suppress(OSError):  # Loading it says why.
            return self.path.read_bytes()
        return None

    def _load(self) -> None:
        config, lake = load_config(self.path), self._given_lake
        mirrors = {name: mirror.state(lake) for name, mirror in config.mirrors.items()}
        self.upkeep = config.upkeep_plan(lake)
        self.mirrors, self.lake = mirrors, lake or config.lake

    def items(self) -> ItemsView[str, MirrorState]:
        """The file is looked at first, so a server that has no loop of its own follows it."""
        self.refresh()
        return self.mirrors.items()

    def __getitem__(self, name: str) -> MirrorState:
        return self.mirrors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.mirrors)

    def __len__(self) -> int:
        return len(self.mirrors)
