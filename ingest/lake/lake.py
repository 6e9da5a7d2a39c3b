"""`ingest.Lake`: a lake's datasets as tables, for pyarrow, pandas and polars."""

import os
import warnings
from datetime import datetime

import pyarrow.dataset as ds

from ingest.lake.metadata import catalog
from ingest.lake.metadata.opening import open_existing
from ingest.lake.query import arrow_dataset, snapshot


class Lake:
    """A folder or s3://bucket/prefix that Ingest has written. Reading it writes nothing."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self._store = open_existing(os.fspath(location))

    def __repr__(self) -> str:
        return f"Lake({self._store.location!r})"

    def datasets(self) -> list[str]:
        return catalog.datasets(self._store)

    def dataset(self, name: str, as_of: str | datetime | None = None) -> ds.FileSystemDataset:
        """All of a dataset's files under one schema, now or as the lake held them at `as_of`."""
        (name,) = catalog.select(self._store, name)
        moment = None if as_of is None else snapshot.parse_moment(as_of)
        taken = snapshot.take(self._store, name, moment)
        for warning in taken.warnings:
            warnings.warn(warning, stacklevel=2)
        return arrow_dataset.as_dataset(self._store, taken)
