"""Health checks for containers that have no port: `python -m ingest.runner.health worker|beat`."""

import sys

from ingest.core.errors import IngestError
from ingest.core.settings import load_settings
from ingest.service.jobs.connection import Broker
from ingest.service.jobs.schedules import Schedules
from ingest.service.jobs.stats import read_stats


def _worker(broker: Broker) -> str | None:
    """A worker is named after the lock that it holds in its scratch folder."""
    root = broker.settings.scratch_dir.expanduser()
    if any(any(root.glob(f".*{host}")) for host in read_stats(broker).hosts):
        return None
    return f"No live worker uses {root}."


def _beat(broker: Broker) -> str | None:
    mirrors = Schedules(broker)
    known, now = mirrors.all().values(), mirrors.now()
    if not mirrors.config():
        return "No beat has declared its mirrors."
    overdue = [mirror.name for mirror in known if mirror.is_overdue(now)]
    return f"Overdue: {', '.join(overdue)}." if overdue else None


if __name__ == "__main__":
    try:
        sys.exit({"worker": _worker, "beat": _beat}[sys.argv[1]](Broker(None, load_settings())))
    except IngestError as error:
        sys.exit(str(error))
