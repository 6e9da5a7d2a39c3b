"""Mirror public data files into Parquet, and never publish a partial download.

The names below are the whole Python API. They load on first use, so that a web app that
only submits jobs never imports pyarrow, boto3 or duckdb.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ingest.api.lake import Lake
    from ingest.api.load import load
    from ingest.api.tabulate import tabulate
    from ingest.core.errors import IngestError, UsageError
    from ingest.formats.api import convert
    from ingest.runner.run import run
    from ingest.service.client import Client

__all__ = ["Client", "IngestError", "Lake", "UsageError", "convert", "load", "run", "tabulate"]

_HOMES = {
    "Client": "service.client",
    "IngestError": "core.errors",
    "Lake": "api.lake",
    "UsageError": "core.errors",
    "convert": "formats.api",
    "load": "api.load",
    "run": "runner.run",
    "tabulate": "api.tabulate",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ingest' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ingest.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
