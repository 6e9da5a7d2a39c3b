"""A server program that nobody here wrote, run in the foreground on a free loopback port."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from tests.support.fleet import Process, wait_until
from tests.support.servers.redis import free_port


def skip_unless(condition, lacking):
    if not condition:
        assert not os.environ.get("CI"), f"CI must have {lacking}"
        pytest.skip(f"this test needs {lacking}")


class ServerProgram:
    """Runs while in a `with` block. It serves `folder`, which any user can read."""

    program = scheme = ""

    def __init__(self):
        skip_unless(shutil.which(self.program), f"{self.program}, which .ci/servers unpacks")
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"{self.scheme}://{self.address}"

    def arguments(self):
        """Write the configuration in `home`, and return the arguments that use it."""
        raise NotImplementedError

    def __enter__(self):
        self.home = Path(tempfile.mkdtemp(prefix=f"ingest-{Path(self.program).name}-"))
        self.folder = self.home / "files"
        self.folder.mkdir()
        for folder in (self.home, self.folder):
            folder.chmod(0o755)
        self._process = Process(*self.arguments(), command=[self.program], log=self.home / "log")
        try:
            wait_until(self._is_listening, self.program)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        shutil.rmtree(self.home, ignore_errors=True)

    def _is_listening(self):
        assert self._process.popen.poll() is None, self._process.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
