"""Each part passes Ingest's contract suite. Install the package first."""

import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ingest.testing.formats import FormatContract
from ingest.testing.sources import Offer, SourceContract
from ingest.testing.transports import ServedFolder, TransportContract


def put(folder, name, content, modified):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (modified, modified))


class TestListSource(SourceContract):
    @pytest.fixture
    def origin(self, tmp_path):
        def write_list():
            names = sorted(path.name for path in tmp_path.glob("*.csv"))
            (tmp_path / "files.txt").write_text("\n".join(names))

        def offer(year, content):
            put(tmp_path, f"{year}.csv", content, modified=len(content))
            write_list()

        def remove(year):
            (tmp_path / f"{year}.csv").unlink()
            write_list()

        handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            uri = f"list+http://127.0.0.1:{server.server_port}/files.txt"
            yield Offer(uri, offer, remove, fail=(tmp_path / "files.txt").unlink)
            server.shutdown()


class TestShareTransport(TransportContract):
    @pytest.fixture
    def origin(self, tmp_path, monkeypatch):
        monkeypatch.setenv("EXAMPLE_SHARES", str(tmp_path))
        return ServedFolder("share://health", partial(put, tmp_path / "health"))


class TestRecfile(FormatContract):
    name = "rec"
    notices_cuts = False

    def write(self, rows):
        records = ("".join(f"{name}: {value}\n" for name, value in row.items()) for row in rows)
        return "\n".join(["%rec: Row\n", *records]).encode()
