"""Choosing a unit's default dataset, where that depends on what the lake already holds."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from urllib.parse import urlsplit

from ingest.core.findings import doubt
from ingest.core.model import Unit
from ingest.core.paths import local_path
from ingest.core.urls import path_secrets_in
from ingest.sources.base import Source
from ingest.sources.matching import StoredUnits
from ingest.sources.naming import dataset_name, dataset_of_folder, folder_of, name_in


class DatasetChooser:
    """Serves one job. `read` gives what the lake holds of a dataset."""

    def __init__(self, read: Callable[[str], StoredUnits]) -> None:
        self._read = read
        self._places: dict[str, set[str]] = defaultdict(set)
        self._of_folder: dict[str, str] = {}

    def of(self, source: Source, unit: Unit) -> str:
        folder = folder_of(unit.id)
        if folder.startswith("file:") and unit.dataset == dataset_of_folder(folder):
            if folder not in self._of_folder:
                self._of_folder[folder] = self._on_disk(source, folder)
            chosen = self._of_folder[folder]
        else:
            chosen = self._as_first_named(unit)
        self._places[unit.dataset].add(chosen)
        return chosen

    def places(self, default: str) -> set[str]:
        """The datasets to which the units of this default one have gone."""
        return self._places.get(default, {default})

    def _on_disk(self, source: Source, folder: str) -> str:
        """After `births/2024` has taken `local/2024`, `deaths/2024` is `local/deaths-2024`."""
        path = [name_in(name) for name in urlsplit(folder).path.split("/") if name] or [""]
        names = [dataset_name("local", "-".join(path[at:])) for at in reversed(range(len(path)))]
        for name in names:
            if folder in (folders := self._folders_in(name)):
                if rival := min(filter(_is_on_disk, folders - {folder}), default=None):
                    both = " and ".join(map(local_path, [rival, folder]))
                    cause = f"It has the files of two folders, {both}."
                    remedy = (
                        "If they are two tables, remove one folder's files with `ingest rm`, and"
                        f" run again. If they are one, give --dataset {name}."
                    )
                    source.findings.append(doubt("other-table", cause, remedy, subject=name))
                return name
        taken = set(self._of_folder.values())
        # A folder that is gone was moved, so its dataset is free for the new place.
        free = (
            n for n in names if n not in taken and not any(map(_is_on_disk, self._folders_in(n)))
        )
        return next(free, names[-1])

    def _folders_in(self, dataset: str) -> set[str]:
        return {str(each) for each in self._read(dataset).grouped(folder_of)}

    def _as_first_named(self, unit: Unit) -> str:
        """A dataset keeps the name that an earlier release gave it."""
        former = _former_name(unit)
        if former == unit.dataset or not (old := self._read(former).published):
            return unit.dataset
        current = self._read(unit.dataset).published
        return unit.dataset if unit.id in current or (current and unit.id not in old) else former


def _former_name(unit: Unit) -> str:
    """Earlier releases kept in it a path's secrets, its `.` and `..`, and FTPS's default port."""
    if secrets := path_secrets_in(unit.signed_source or ""):
        origin, _, title = unit.dataset.partition("/")
        for fingerprint, secret in secrets.items():
            title = re.sub(f"((?<=-)_)?{fingerprint.removeprefix('~')}", secret, title)
        return dataset_name(origin, title)
    address = re.sub(r"^(ftps://[^/:]+)/", r"\1:21/", unit.source.partition("?")[0])
    is_renamed = re.match(r"ftps://|https?://.*/\.\.?/", address)
    return dataset_of_folder(folder_of(address)) if is_renamed else unit.dataset


def _is_on_disk(folder: str) -> bool:
    return folder.startswith("file:") and os.path.isdir(local_path(folder))  # noqa: PTH112
