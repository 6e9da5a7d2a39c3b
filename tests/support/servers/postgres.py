"""A real PostgreSQL on loopback, with a password, in a folder of its own."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from adbc_driver_postgresql import dbapi

from tests.support.servers.redis import free_port

PASSWORD = "s3cret-for-tests"
# PostgreSQL refuses to run as root.
_USER = "nobody" if os.name == "posix" and os.geteuid() == 0 else None


def programs():
    """The folder with initdb, which Debian leaves out of PATH. None if there is none."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=0
    )
    return Path(found).resolve().parent if found else None


def query(url, sql):
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else []


class PostgresServer:
    def __init__(self, folder, durable):
        self.port = free_port()
        if _USER:
            shutil.chown(folder, _USER)
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        self._options = {"user": _USER, "cwd": folder, "stdout": subprocess.DEVNULL}
        command = [programs() / "initdb", "-D", "data", "-U", "ingest", "--pwfile", "password"]
        command += ["-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(command, check=True, **self._options)
        self._command = [programs() / "postgres", "-D", "data", "-h", "127.0.0.1", "-k", ""]
        self._command += ["-p", str(self.port), "-c", f"fsync={'on' if durable else 'off'}"]

    def url(self, database="postgres"):
        return f"postgresql://ingest:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"d{secrets.token_hex(6)}"
        query(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL, **self._options)
        while self.process.poll() is None:
            with suppress(dbapi.Error):
                query(self.url(), "SELECT 1")
                return
            time.sleep(0.05)
        raise RuntimeError("PostgreSQL did not start")

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()


@contextmanager
def postgres(durable=False):
    with tempfile.TemporaryDirectory(prefix="ingest-postgres-") as folder:
        server = PostgresServer(Path(folder), durable)
        server.start()
        try:
            yield server
        finally:
            server.stop()
