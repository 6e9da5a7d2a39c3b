"""Copying a snapshot out of the lake, with a record of where each byte came from."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from ingest.core.errors import PermanentError, UsageError
from ingest.core.system import long_path
from ingest.lake.query.snapshot import DataFile, Snapshot, gone
from ingest.lake.storage.base import GoneError, Store, each
from ingest.lake.storage.location import is_within

PROVENANCE = "provenance.json"


class Rewrite(NamedTuple):
    """`write` makes the exported file from a checked copy. `provenance` says how."""

    write: Callable[[DataFile, Path, Path], None]
    provenance: Mapping[str, object]


def export(
    store: Store, snapshot: Snapshot, as_of: datetime, folder: Path, rewrite: Rewrite | None = None
) -> dict[str, Any]:
    """The folder appears whole or not at all. Returns what its provenance file says."""
    folder = folder.resolve()
    if is_within(str(folder), store.location):
        raise UsageError(f"{folder} is inside the lake, where a glob would count its rows twice.")
    if not snapshot.files:
        raise PermanentError(
            f"{snapshot.dataset} held no data at {as_of:%Y-%m-%d %H:%M:%S %Z}. "
            "`ingest history` shows when it did."
        )
    staging = Path(long_path(folder.with_name(f".{folder.name}.{secrets.token_hex(4)}.part")))
    entries = [_entry(data_file) for data_file in snapshot.files]
    provenance = {
        "dataset": snapshot.dataset,
        "as_of": as_of.isoformat(),
        "exported_at": datetime.now(UTC).isoformat(),
        "exported_by": f"ingest {version('ingest')}",
        "lake": store.location,
        "rows": sum(data_file.output.rows for data_file in snapshot.files),
        "findings": [finding.model_dump() for finding in snapshot.findings],
        "warnings": snapshot.warnings,
        **(rewrite.provenance if rewrite else {}),
        "files": entries,
    }
    try:
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty. Name a new folder.")
        staging.mkdir(parents=True)
        list(each(store, partial(_copy, store, staging), snapshot.files))
        if rewrite:
            for data_file, entry in zip(snapshot.files, entries, strict=True):
                entry |= _rewritten(rewrite, data_file, staging / _path(data_file))
        (staging / PROVENANCE).write_text(json.dumps(provenance, indent=2) + "\n")
        if folder.exists():
            folder.rmdir()  # Windows replaces no folder, not even an empty one.
        staging.replace(folder)
    except OSError as error:
        raise UsageError(f"Cannot write {folder}: {error}. Nothing was exported.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return provenance


def _path(data_file: DataFile) -> str:
    return data_file.output.key.removeprefix(f"{data_file.manifest.dataset}/")


def _entry(data_file: DataFile) -> dict[str, object]:
    shown = {"url", "size", "modified", "sha256"}
    return {
        "path": _path(data_file),
        "sha256": data_file.output.sha256,
        "bytes": data_file.output.bytes,
        "rows": data_file.output.rows,
        **data_file.version.model_dump(
            mode="json", include={"published_at", "release", "options", "converter_version"}
        ),
        "sources": [
            file.model_dump(mode="json", include=shown) for file in data_file.version.files
        ],
    }


def copy_checked(store: Store, data_file: DataFile, write: Callable[[bytes], object]) -> None:
    """Raises, after the last byte, unless the file had the hash in its manifest."""
    sha256 = hashlib.sha256()
    with suppress(GoneError):
        for chunk in store.chunks(data_file.place):
            sha256.update(chunk)
            write(chunk)
    if sha256.hexdigest() != data_file.output.sha256:
        raise gone(data_file)


def _copy(store: Store, staging: Path, data_file: DataFile) -> None:
    path = staging / _path(data_file)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        copy_checked(store, data_file, file.write)


def _rewritten(rewrite: Rewrite, data_file: DataFile, path: Path) -> dict[str, object]:
    stored = path.rename(path.with_suffix(".stored"))
    rewrite.write(data_file, stored, path)
    stored.unlink()
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return {
        "sha256": sha256,
        "bytes": path.stat().st_size,
        "stored_sha256": data_file.output.sha256,
    }
