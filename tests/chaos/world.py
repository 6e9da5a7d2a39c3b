"""What the origins serve."""

import threading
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

    def republish(self):
        with self._lock:
            self.version += 1
            for path in self.paths:
                content, folder = self._content(path), self.origin.folder
                staged = put(folder, self.name, content, 1e9 + self.version * DAY)
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                staged.replace(folder / path)
                if self._copy:
                    self._copy(path, content)
            return self.version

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
        return make_dbc(FIELDS, self.rows(self.version, path))

    def _csv(self, part):
        rows = [[field[0] for field in FIELDS], *self.rows(self.version, part)]
        return "".join(",".join(row) + "\n" for row in rows).encode()


class ListedOrigins(NamedTuple):
    """Relays to nginx, OpenSSH and SeaweedFS, and that last server itself."""

    index: Relay
    sftp: Relay
    bucket: Relay
    s3: S3Server


class World:
    """`app` gives no lengths, and is reached only through the proxy at `proxy_url`."""

    def __init__(self, ftp, http, app, proxy_url, listed):
        subjects = [Subject(f"f{n}", ftp, [f"files/f{n}.dbc"]) for n in range(4)]
        for name in ("PASP2401", "PASP2402", "PAMG2401"):
            subjects.append(Subject(name, ftp, [f"{MONTHS}/{name}{part}.dbc" for part in "abc"]))
        direct = [Subject(f"h{n}", http, [f"h{n}.csv"]) for n in range(3)]
        direct += [Subject(f"z{n}", http, [f"z{n}.zip"], tables="abc") for n in range(2)]
        proxied = [Subject(f"p{n}", app, [f"p{n}.csv"], framing="close") for n in range(3)]
        self._folders = [f"{ftp.url}/files/*", "datasus:sia/pa?year=2024"]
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

    def sources(self, job=0):
        """Each job spells the same links another way: plain, escaped, or with a new signature."""
        spellings = [
            lambda path: path,
            lambda path: f"%{ord(path[0]):02X}{quote(path[1:])}",
            lambda path: f"{path}?X-Amz-Expires=60&X-Amz-Signature={job:064x}",
        ]
        spell = spellings[job % len(spellings)]
        return [*self._folders, *(f"{root}/{spell(path)}" for root, path in self._links)]
