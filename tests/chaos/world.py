"""What the origins serve."""

import threading
import time
from typing import NamedTuple
from urllib.parse import quote

from tests.support.builders import make_dbc, make_zip
from tests.support.origins.base import Fault, put
from tests.support.origins.relay import Relay
from tests.support.servers.s3 import S3Server

DAY = 86400
MONTHS = "dissemin/publicos/SIASUS/200801_/Dados"
FIELDS = [("UNIT", "C", 8), ("VERSION", "C", 6), ("ROW", "C", 60)]


class Subject:
    """One unit. Every row says which version it is of, so no mixture can pass for one.

    It has a file for each of `paths`, or one archive of `tables`. `framing` is that of its replies.
    `copy(path, content)` also puts each version somewhere else.
    """

    def __init__(self, name, origin, paths, tables=(), framing="length", copy=None):
        self.name, self.origin, self.paths, self.tables = name, origin, paths, tables
        self.framing, self._copy = framing, copy
        self.version = 0
        self.is_shrunk = False
        self._lock = threading.Lock()
        if framing != "length":
            origin.always(f"/{paths[0]}", Fault(framing=framing))
        self.republish()

    def rows(self, version, part):
        part = part.lower()[-12:]
        count = 200 + (version * 7 + len(part)) % 20
        return [(self.name, str(version), f"{part}-{n}-{n * version * 7919}") for n in range(count)]

    def whole(self, version):
        return [row for part in self.tables or self.paths for row in self.rows(version, part)]

    def republish(self, *, is_shrunk=False):
        """A shrunk version has half of its rows, so it must never reach the lake."""
        with self._lock:
            self.version += 1
            self.is_shrunk = is_shrunk
            for path in self.paths:
                content, folder = self._content(path), self.origin.folder
                staged = put(folder, self.name, content, 1e9 + self.version * DAY)
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                staged.replace(folder / path)
                if self._copy:
                    self._copy(path, content)
            return self.version

    def upload_in_place(self):
        """A new version grows under its final name, a second apart, and stops at ends of lines."""
        with self._lock:
            self.version += 1
            self.is_shrunk = False
            lines = self._content(self.paths[0]).splitlines(keepends=True)
            with (self.origin.folder / self.paths[0]).open("wb", buffering=0) as file:
                for piece in (lines[:100], lines[100:-4]):
                    file.write(b"".join(piece))
                    time.sleep(1)
                file.write(b"".join(lines[-4:]))

    def rename(self):
        """From `.dbc` to `.DBC`, or back."""
        with self._lock:
            renamed = [path[:-3] + path[-3:].swapcase() for path in self.paths]
            for old, new in zip(self.paths, renamed, strict=True):
                (self.origin.folder / old).rename(self.origin.folder / new)
            self.paths = renamed

    def _content(self, path):
        if self.tables:
            return make_zip({f"{table}.csv": self._csv(table) for table in self.tables})
        if path.endswith(".csv"):
            return self._csv(path)
        return make_dbc(FIELDS, self._served(path))

    def _served(self, part):
        return self.rows(self.version, part)[:: 2 if self.is_shrunk else 1]

    def _csv(self, part):
        rows = [[field[0] for field in FIELDS], *self._served(part)]
        return "".join(",".join(row) + "\n" for row in rows).encode()


class Weekly(Subject):
    """Most of its rows last from one version to the next, and its name has a date."""

    def rows(self, version, part):
        lasting = [(self.name, "0", f"lasting-{n}") for n in range(200)]
        return lasting + [(self.name, str(version), f"new-{n}") for n in range(1 + version % 9)]

    def redate(self):
        with self._lock:
            old, new = self.paths[0], f"weekly/{self.name}-{self.version}-03.csv"
            (self.origin.folder / old).rename(self.origin.folder / new)
            self.paths = [new]
        self.republish()


class Paged:
    """An API with one version, whose rows may move between its pages during a walk."""

    name, version, tables = "api", 1, ()

    def __init__(self, api):
        self._api = api
        api.rows = [dict(zip((f[0] for f in FIELDS), row, strict=True)) for row in self.whole(1)]
        api.wrap = lambda rows, start, next_url: {"total": len(api.rows), "rows": rows}

    def whole(self, version):
        return [(self.name, "1", f"row-{n}") for n in range(50)]

    def shift(self, struck):
        """Once, after a first page, the last rows become the first."""

        def move(request):
            if int(request.query.get("offset", 0)):
                self.settle()
                self._api.rows = self._api.rows[-7:] + self._api.rows[:-7]
                struck()

        self._api.intercept = move

    def settle(self):
        self._api.intercept = lambda request: None


class ListedOrigins(NamedTuple):
    """Relays to nginx, OpenSSH and SeaweedFS, and that last server itself."""

    index: Relay
    sftp: Relay
    bucket: Relay
    s3: S3Server


class World:
    """`app` gives no lengths, and is reached only through the proxy at `proxy_url`."""

    def __init__(self, ftp, http, app, proxy_url, listed, api):
        subjects = [Subject(f"f{n}", ftp, [f"files/f{n}.dbc"]) for n in range(4)]
        for name in ("PASP2401", "PASP2402", "PAMG2401"):
            subjects.append(Subject(name, ftp, [f"{MONTHS}/{name}{part}.dbc" for part in "abc"]))
        direct = [Subject(f"h{n}", http, [f"h{n}.csv"]) for n in range(3)]
        direct += [Subject(f"z{n}", http, [f"z{n}.zip"], tables="abc") for n in range(2)]
        proxied = [Subject(f"p{n}", app, [f"p{n}.csv"], framing="close") for n in range(3)]
        self._folders = [f"{ftp.url}/files/*", "datasus:sia/pa?year=2024"]
        subjects += [Weekly(f"w{n}", ftp, [f"weekly/w{n}-0-03.csv"]) for n in range(2)]
        self.paged = Paged(api)
        self._folders += [f"{ftp.url}/weekly/*", f"api+{api.url}/rows?offset={{offset}}&limit=20"]
        bucket = listed.s3.new_bucket()

        def upload(path, content):
            listed.s3.client.put_object(Bucket=bucket, Key=path, Body=content)

        for kind, relay, root, copy in (
            ("index", listed.index, listed.index.url, None),
            ("sftp", listed.sftp, f"{listed.sftp.url}{listed.sftp.folder}", None),
            ("bucket", listed.bucket, f"s3://{bucket}", upload),
        ):
            names = [f"{kind}{n}" for n in range(2)]
            subjects += [Subject(name, relay, [f"open/{name}.csv"], copy=copy) for name in names]
            self._folders.append(f"{root}/open/*.csv")
        self.subjects = {subject.name: subject for subject in (*subjects, *direct, *proxied)}
        self._links = [(http.url, subject.paths[0]) for subject in direct]
        self._links += [(proxy_url, subject.paths[0]) for subject in proxied]

    def one_file(self):
        return self._folders[0].replace("*", "f0.*")

    def sources(self, job=0):
        """Each job spells the same links another way: plain, escaped, or with a new signature."""
        spellings = [
            lambda path: path,
            lambda path: f"%{ord(path[0]):02X}{quote(path[1:])}",
            lambda path: f"{path}?X-Amz-Expires=60&X-Amz-Signature={job:064x}",
        ]
        spell = spellings[job % len(spellings)]
        return [*self._folders, *(f"{root}/{spell(path)}" for root, path in self._links)]
