"""Mirror public data files into Parquet, and never publish a partial download.

The names below are the whole Python API. They load on first use, so that a web app that
only submits jobs never imports pyarrow, boto3 or duckdb.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ingest.client import Client
    from ingest.errors import IngestError, UsageError
    from ingest.formats.api import convert
    from ingest.python_api.lake import Lake
    from ingest.python_api.load import load
    from ingest.runner.run import run

__all__ = ["Client", "IngestError", "Lake", "UsageError", "convert", "load", "run"]

_HOMES = {
    "Client": "client",
    "IngestError": "errors",
    "Lake": "python_api.lake",
    "UsageError": "errors",
    "convert": "formats.api",
    "load": "python_api.load",
    "run": "runner.run",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ingest' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ingest.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
