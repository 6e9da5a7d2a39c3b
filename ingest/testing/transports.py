"""The tests that every transport must pass. They need pytest.

Subclass `TransportContract` in a test file, and give it an `origin` fixture:

    class TestMyTransport(TransportContract):
        @pytest.fixture
        def origin(self, my_server):
            return ServedFolder("my://127.0.0.1:1234/data", my_server.put, my_server.cut)
"""

import hashlib
import random
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import pytest

from ingest.core.errors import PermanentError, RefusedError, TransientError
from ingest.core.interfaces import UnlimitedSlots
from ingest.core.model import AddressPolicy, Entry, FetchedFile, RemoteFile
from ingest.core.settings import Settings
from ingest.transfer.attempt import Progress, fetch, verify_receipt
from ingest.transfer.network import Network
from ingest.transfer.proof import Checks
from ingest.transfer.scratch import Scratch
from ingest.transfer.transport import FolderLister

_CONTENT = random.Random(0).randbytes(700_000)
_OTHER = _CONTENT[::-1]
_EARLIER, _LATER = 1_700_000_000, 1_700_100_000
_ANYWHERE = AddressPolicy()


class ServedFolder(NamedTuple):
    """An empty folder at `url`, on this machine, that the tests fill.

    `put(name, content, modified)` makes or replaces a file, whose name may hold a slash. It dates
    the file `modified` seconds after 1970, if the server's stamps depend on that.
    `cut(name, size)` makes the next download of a file break after about that many bytes.
    """

    url: str
    put: Callable[[str, bytes, int], object]
    cut: Callable[[str, int], object] | None = None

    def file(self, name: str) -> RemoteFile:
        return RemoteFile(url=f"{self.url.rstrip('/')}/{quote(name)}", name=name)


class _Downloader:
    """Makes attempts as a worker does, with no help from the file's format."""

    def __init__(self, settings: Settings, scratch: Scratch) -> None:
        self.slots = UnlimitedSlots()
        self.network = Network(settings, self.slots)
        self.scratch = scratch

    def download(
        self,
        file: RemoteFile,
        progress: Progress = lambda *_: None,
        policy: AddressPolicy = _ANYWHERE,
    ) -> tuple[bytes, FetchedFile]:
        receipt = fetch(
            self.network,
            self.scratch,
            file,
            tag=file.name,
            policy=policy,
            secret_headers={},
            checks=Checks(lambda _: "unknown"),
            progress=progress,
        )
        return verify_receipt(self.scratch, receipt).path.read_bytes(), receipt.file

    def list_folder(self, url: str) -> list[Entry]:
        if not isinstance(self.network.transport(url, _ANYWHERE), FolderLister):
            pytest.skip("this transport does not list folders")
        return self.network.client(_ANYWHERE).list_folder(url)


class TransportContract:
    """The transport is found by the scheme of `origin.url`, so a plug-in must be installed."""

    @pytest.fixture
    def origin(self) -> ServedFolder:
        raise NotImplementedError("Define an `origin` fixture that returns a ServedFolder.")

    @pytest.fixture
    def downloader(self, origin: ServedFolder, tmp_path: Path) -> Iterator[_Downloader]:
        """It reads the settings after `origin`, which may thus set environment variables."""
        with Scratch.own(tmp_path / "contract-scratch") as scratch:
            downloader = _Downloader(Settings(), scratch)
            with closing(downloader.network):
                yield downloader

    @pytest.mark.parametrize(
        "content", [b"", b"a\r\nb\n\0\x1a", _CONTENT], ids=["empty", "line ends", "large"]
    )
    def test_file_arrives_byte_for_byte(
        self, origin: ServedFolder, downloader: _Downloader, content: bytes
    ) -> None:
        origin.put("a.bin", content, _EARLIER)
        received, file = downloader.download(origin.file("a.bin"))
        assert hashlib.sha256(received).digest() == hashlib.sha256(content).digest()
        assert file.proof != "twice", "the transport must give the size that the origin announces"

    def test_name_with_spaces_accents_and_signs_is_found(
        self, origin: ServedFolder, downloader: _Downloader
    ) -> None:
        name = "São Paulo #1 + 100%.bin"
        origin.put(name, b"1", _EARLIER)
        assert downloader.download(origin.file(name))[0] == b"1"

    def test_stat_agrees_with_a_download_until_the_file_changes(
        self, origin: ServedFolder, downloader: _Downloader
    ) -> None:
        origin.put("a.bin", b"old", _EARLIER)
        file = origin.file("a.bin")
        found, (_, fetched) = downloader.network.stat(file, _ANYWHERE), downloader.download(file)
        assert found.stamp, "without a stamp, every run downloads the file again"
        assert (found.size, found.stamp) == (3, fetched.stamp)
        origin.put("a.bin", b"new", _LATER)
        assert downloader.network.stat(file, _ANYWHERE).stamp != found.stamp

    def test_missing_file_fails_for_good_and_spoils_no_other(
        self, origin: ServedFolder, downloader: _Downloader
    ) -> None:
        origin.put("a.bin", b"1", _EARLIER)
        with pytest.raises(PermanentError):
            downloader.download(origin.file("absent.bin"))
        assert downloader.download(origin.file("a.bin"))[0] == b"1"

    def test_cut_transfer_never_passes_for_whole(
        self, origin: ServedFolder, downloader: _Downloader
    ) -> None:
        if origin.cut is None:
            pytest.skip("this origin cannot cut a transfer")
        origin.put("a.bin", _CONTENT, _EARLIER)
        origin.cut("a.bin", len(_CONTENT) // 2)
        try:
            received, _ = downloader.download(origin.file("a.bin"))
        except TransientError:
            received, _ = downloader.download(origin.file("a.bin"))
        assert _version(received) == "old"

    def test_file_replaced_during_its_download_is_never_spliced(
        self, origin: ServedFolder, downloader: _Downloader
    ) -> None:
        origin.put("a.bin", _CONTENT, _EARLIER)
        replacements = [_OTHER]

        def replace_once(received: int, _: int | None) -> None:
            if received and replacements:
                origin.put("a.bin", replacements.pop(), _LATER)

        with suppress(TransientError):
            assert _version(downloader.download(origin.file("a.bin"), replace_once)[0])
        assert _version(downloader.download(origin.file("a.bin"))[0]) == "new"

    def test_file_replaced_between_attempts_is_never_spliced(
        self, origin: ServedFolder, downloader: _Downloader
    ) -> None:
        def give_up(received: int, _: int | None) -> None:
            if received > len(_CONTENT) // 2:
                raise TransientError("the test broke this attempt.")

        origin.put("a.bin", _CONTENT, _EARLIER)
        with pytest.raises(TransientError, match="the test broke"):
            downloader.download(origin.file("a.bin"), give_up)
        origin.put("a.bin", b"?" + _CONTENT[1:], _LATER)
        assert downloader.download(origin.file("a.bin"))[0][:1] == b"?"

    def test_aborted_download_frees_its_connection_and_spoils_no_other(
        self, origin: ServedFolder, downloader: _Downloader
    ) -> None:
        def abort(received: int, _: int | None) -> None:
            if received:
                raise KeyboardInterrupt

        origin.put("a.bin", _CONTENT, _EARLIER)
        origin.put("b.bin", _OTHER, _EARLIER)
        with pytest.raises(KeyboardInterrupt):
            downloader.download(origin.file("a.bin"), abort)
        assert _version(downloader.download(origin.file("b.bin"))[0]) == "new"
        downloader.network.close()
        assert not downloader.slots.held

    def test_threads_get_their_own_files(
        self, origin: ServedFolder, downloader: _Downloader
    ) -> None:
        names = [f"{number}.bin" for number in range(8)]
        for name in names:
            origin.put(name, name.encode(), _EARLIER)
        with ThreadPoolExecutor(4) as threads:
            downloads = list(threads.map(downloader.download, map(origin.file, names)))
        assert [received.decode() for received, _ in downloads] == names

    def test_api_job_cannot_read_from_this_machine(
        self, origin: ServedFolder, downloader: _Downloader
    ) -> None:
        origin.put("a.bin", b"1", _EARLIER)
        file, public = origin.file("a.bin"), AddressPolicy(public_only=True)
        downloader.download(file)  # Its connection must not be lent to the API's job.
        with pytest.raises(PermanentError):
            downloader.download(file, policy=public)
        with pytest.raises(PermanentError):
            downloader.network.stat(file, public)

    def test_listing_gives_every_entry_with_an_address_that_works(
        self, origin: ServedFolder, downloader: _Downloader
    ) -> None:
        files = {"a.bin": b"1", "São Paulo #2.bin": b"22"}
        for name, content in {**files, "inner/c.bin": b"333"}.items():
            origin.put(name, content, _EARLIER)
        entries = {entry.name: entry for entry in downloader.list_folder(origin.url)}
        assert {name for name, entry in entries.items() if entry.is_folder} == {"inner"}
        assert [entry.name for entry in downloader.list_folder(entries.pop("inner").url)] == [
            "c.bin"
        ]
        assert entries.keys() == files.keys()
        for name, entry in entries.items():
            assert entry.size in (None, len(files[name]))
            assert downloader.download(RemoteFile(url=entry.url, name=name))[0] == files[name]

    def test_missing_folder_is_refused_and_not_empty(
        self, origin: ServedFolder, downloader: _Downloader
    ) -> None:
        with pytest.raises(RefusedError):
            downloader.list_folder(origin.file("absent").url)


def _version(content: bytes) -> str | None:
    """Compared by name, since pytest takes minutes to show how two large values differ."""
    return {_CONTENT: "old", _OTHER: "new"}.get(content)
