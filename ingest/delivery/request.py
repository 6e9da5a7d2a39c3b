"""What to push and where to. It can be checked without a connection or a driver."""

import re
from typing import Literal

from pydantic import ConfigDict, Field

from ingest.core.errors import UsageError
from ingest.core.text import shell_line
from ingest.core.value import Value
from ingest.lake.storage.location import S3, normalise

_DELTA = "delta+"
# libpq quotes the parts of a URL that it cannot read, and such a part may be the password.
_POSTGRES = re.compile(
    r"""(?!.*%(?:00|(?![0-9a-fA-F]{2})))
    (?P<scheme>postgres(?:ql)?://)
    (?:(?P<user>[^:@/?]*)(?::[^@/\s]*)?@)?
    (?P<place>(?:(?:[\w.%-]*|\[[\w:.%]+\])(?::\d*)?(?:,|(?=[/?]|$)))+?(?:/[^@?]*)?)
    (?:\?\w+=[^@&=\s]*(?:&\w+=[^@&=\s]*)*)?""",
    re.VERBOSE,
)


class PushRequest(Value):
    """`target` may hold a password. Only `shown` may be printed or stored."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    target: str = Field(repr=False)
    table: str | None = None
    where: str | None = None
    columns: tuple[str, ...] | None = None
    decoded: bool = False
    adopt: bool = False
    accept_types: bool = False
    new_columns: Literal["add", "hold"] = "add"

    @property
    def delta_location(self) -> str | None:
        """None for a target of another kind."""
        if not self.target.startswith(_DELTA):
            return None
        try:
            location = normalise(self.target.removeprefix(_DELTA))
        except UsageError:
            raise UsageError(
                "A Delta target is written delta+FOLDER or delta+s3://bucket/prefix, with no keys "
                "or port in it. Set AWS_ENDPOINT_URL for a server other than AWS."
            ) from None
        if re.search(r"[%?#]" if location.startswith(S3) else "%", location):
            raise UsageError(f"delta-rs would read {location} as a URL. Choose a plainer name.")
        return location

    @property
    def shown(self) -> str:
        if location := self.delta_location:
            return _DELTA + location
        if url := _POSTGRES.fullmatch(self.target):
            return url["scheme"] + (f"{url['user']}@" if url["user"] else "") + url["place"]
        raise UsageError(
            "A target is written postgresql://user@host:5432/database, delta+FOLDER or "
            "delta+s3://bucket/prefix. Give a password in PGPASSWORD or ~/.pgpass. Inside a URL, "
            "write its @ as %40, its / as %2F and its % as %25."
        )

    def command(self, lake: str, dataset: str) -> str:
        """The command that pushes the same rows and columns to the same table."""
        columns = ",".join(self.columns or ())
        given = {"--table": self.table, "--where": self.where, "--columns": columns}
        flags = [word for pair in given.items() if pair[1] for word in map(str, pair)]
        flags += ["--decoded"] * self.decoded
        return shell_line(["ingest", "push", lake, dataset, self.shown, *flags])

    def check(self) -> None:
        if self.shown.startswith(_DELTA) and self.table is not None:
            raise UsageError("A Delta table is named by its folder. Leave out `table`.")
        if self.table is not None and not all(self.table.split(".", 1)):
            raise UsageError(f"{self.table!r} names no table. Write NAME or SCHEMA.NAME.")
        if self.where is not None and not self.where.strip():
            raise UsageError("`where` is empty. Leave it out to push every row.")
        if self.columns is not None and not (self.columns and all(self.columns)):
            raise UsageError("`columns` has an empty name. Leave it out to push every column.")
