"""Moved to `ingest.formats.tables`."""

from ingest.formats.tables.header import check_name_count

__all__ = ["check_name_count"]
