"""The earlier names of `mirrors`."""

from ingest.lake.reports.mirrors import MirrorRecord as Freshness
from ingest.lake.reports.mirrors import load_all, save

__all__ = ["Freshness", "load_all", "save"]
