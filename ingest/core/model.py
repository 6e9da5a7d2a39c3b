"""The values that pass between layers. All are immutable and travel as JSON."""

import operator
from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from typing import Literal, NamedTuple

from pydantic import Field

from ingest.core.findings import Findings, texts
from ingest.core.options import ConvertOptions
from ingest.core.value import Value, replace

Release = Literal["final", "preliminary"]
# "chunked" proves nothing, and is only read from older lakes.
Proof = Literal["length", "chunked", "size", "checksum", "format", "rows", "twice"]
# What a file's own bytes say of its end. A whole text may stop mid-line too, but seldom does.
Ending = Literal["whole", "cut", "mid-line", "short-row", "unknown"]

# The column that keeps the text of values that did not fit their own.
RESCUED = "_rescued"


class AddressPolicy(Value):
    """Which addresses a request may connect to."""

    public_only: bool = False
    allowed_hosts: tuple[str, ...] = ()


class PortalLink(Value):
    """The portal that linked to a file, and what it claims. Claims confirm; they never veto."""

    url: str
    size: int | None = None
    hash: str | None = None
    takes_token: bool = False
    row_count_url: str | None = None


class RemoteFile(Value):
    """One file of an origin.

    `stamp` is an opaque token that changes when the file does: a listing's time or an ETag.
    `modified` is on the origin's own clock, so it compares only with the same origin's times.
    """

    url: str
    name: str
    size: int | None = None
    stamp: str | None = None
    modified: datetime | None = None
    portal: PortalLink | None = None
    # What to ask the server for, when `url` had a signature taken out. It never reaches the lake.
    signed_url: str | None = Field(default=None, repr=False, exclude_if=operator.not_)
    # On a portal: the file's id there, and the ids of the same table in other formats.
    resource_id: str | None = Field(default=None, exclude_if=operator.not_)
    twins: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    # In a directory index: the time and size shown beside the file, once that minute is over.
    index_row: str | None = Field(default=None, exclude_if=operator.not_)
    # The copy of the origin that offered it, when the origin did not answer.
    fallback: str | None = Field(default=None, exclude_if=operator.not_)

    @property
    def download_url(self) -> str:
        return self.signed_url or self.url


class FetchedFile(RemoteFile):
    """A file that was downloaded whole, and how we know."""

    size: int
    sha256: str
    proof: Proof
    signed_url: str | None = Field(default=None, repr=False, exclude=True)


def same_bytes(these: Sequence[FetchedFile], those: Sequence[FetchedFile]) -> bool:
    return [file.sha256 for file in these] == [file.sha256 for file in those]


class Unit(Value):
    """What is published at once: usually one file, or all the parts of one month.

    `id` is stable for good. `name` and `partitions` suggest the key for its first publication.
    `source` is a URI that lists this unit again. At most one of `skip` (not data), `hold`
    (looks incomplete) and `error` (could not be listed) gives the reason not to fetch it.
    `options`, if the source sets them, stand in for the job's reading options.
    A `required` unit was named by the user, so it fails if it holds no table and is not skipped.
    `listed_as` is the id that its source gives it now, if the lake knows it by an earlier one.
    """

    id: str
    source: str
    dataset: str
    name: str
    files: tuple[RemoteFile, ...]
    partitions: dict[str, str] = Field(default_factory=dict)
    release: Release | None = None
    max_shrink: float | None = None
    findings: Findings = ()
    required: bool = False
    listed_as: str | None = None
    # What to list again, when `source` had a secret taken out. It never reaches the lake.
    signed_source: str | None = Field(default=None, repr=False, exclude_if=operator.not_)
    skip: str | None = None
    hold: str | None = None
    error: str | None = None
    options: ConvertOptions | None = Field(default=None, exclude_if=operator.not_)
    # A copy offers it with the sizes that the origin itself listed, in this job.
    is_confirmed: bool = Field(default=False, exclude_if=operator.not_)

    @property
    def fallback(self) -> str | None:
        return self.files[0].fallback if self.files else None


class Column(Value):
    name: str
    type: str


class Whole(Value):
    rows: int
    columns: tuple[Column, ...]


class Table(Value):
    """One converted table.

    `name` is None when the unit holds no other. `member` is the name that it would have if it did.
    A table that is set `aside`, such as a dictionary, is no part of its dataset's rows. If it was
    filtered, `whole` is what its file had.
    """

    name: str | None
    rows: int
    rows_by_file: tuple[int, ...]
    columns: tuple[Column, ...]
    encoding: str | None = None
    member: str | None = None
    aside: bool = False
    whole: Whole | None = Field(default=None, exclude=True)
    empty_columns: tuple[str, ...] = Field(default=(), exclude=True)
    findings: Findings = ()

    def unfiltered(self, whole: Whole | None = None) -> "Table":
        whole = whole or self.whole
        return replace(self, rows=whole.rows, columns=whole.columns) if whole else self

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(texts(self.findings))


class Review(Value):
    """What the review found in a version, and what the review of the next one needs.

    `accepted` are the codes of the doubts that a person settled for these bytes. `peaks` are each
    table's most rows since the last acceptance. `cleared_columns` look like dropped ones, and were
    accepted as they are. `wholes` are the tables before their filter. Names are in lower case.
    """

    findings: Findings = ()
    accepted: tuple[str, ...] = ()
    peaks: dict[str, int] = Field(default_factory=dict)
    cleared_columns: tuple[str, ...] = ()
    wholes: dict[str, Whole] = Field(default_factory=dict)


class Published(Value):
    """What planning needs to know of a unit's current version."""

    commit: str
    files: tuple[FetchedFile, ...]
    options: ConvertOptions
    release: Release | None
    rows_by_file: tuple[int, ...]
    outputs: tuple[str, ...]
    findings: Findings = ()


class ReviewTerms(Value):
    """What the user chose that can change the review of the same bytes."""

    options: ConvertOptions
    accept_shrink: bool = False
    restore_columns: bool = False
    max_shrink: float | None = None
    allow: tuple[str, ...] = ()
    keep_raw: bool = True
    # Fetching accepted bytes again must reach no more than the job that first fetched them.
    restricted: bool = False


class Failure(Value):
    """Why the last attempt at a unit failed, and since when its attempts have failed."""

    reason: str
    since: datetime


class Hold(Value):
    """Why the origin's offer was not published. `reason` is the text of its `findings`.

    It has `files` if we had to fetch it to know, and is otherwise known as it was `listed`. If the
    files are `kept`, their bytes are among the lake's originals. It `recurs` if other bytes of the
    unit raised the same doubt. Once it is `accepted`, the next look at these bytes publishes them.
    """

    reason: str
    since: datetime
    files: tuple[FetchedFile, ...] = ()
    listed: tuple[RemoteFile, ...] = ()
    release: Release | None = None
    terms: ReviewTerms | None = None
    findings: Findings = ()
    kept: bool = False
    recurs: bool = False
    accepted: bool = False

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.files or self.listed)

    def is_of(self, files: Sequence[RemoteFile]) -> bool:
        """Whether these fetched files are the ones that were held."""
        return fingerprint(files, by_hash=bool(self.files)) == self.fingerprint


def fingerprint(files: Sequence[RemoteFile], by_hash: bool = True) -> str:
    """A short name for exactly these bytes or, if they were only listed, for this listing."""
    marks = [
        file.sha256
        if by_hash and isinstance(file, FetchedFile)
        else sha256(ascii((file.name, file.size, file.stamp)).encode()).hexdigest()
        for file in files
    ]
    return (marks[0] if len(marks) == 1 else sha256("".join(marks).encode()).hexdigest())[:12]


class Overlap(Value):
    """What a unit's rows have in common with other units. `compared` names those, as they were.

    `files` are set if another unit has all of its rows, so that it is not published itself.
    """

    compared: tuple[str, ...] = ()
    files: tuple[FetchedFile, ...] = ()
    findings: Findings = ()
    accepted: bool = False


class UnitState(Value):
    """What the lake knows of one unit. It is not `intact` if an object is gone or was replaced."""

    unit_id: str
    partitions: dict[str, str] = Field(default_factory=dict)
    published: Published | None = None
    intact: bool = True
    hold: Hold | None = None
    failure: Failure | None = None
    missing_since: datetime | None = None
    listed_as: str | None = None
    overlap: Overlap | None = None


class Entry(NamedTuple):
    """One line of a folder's listing. A tuple, since a folder can hold 50,000 of them."""

    url: str
    name: str
    is_folder: bool
    size: int | None
    stamp: str | None
    modified: datetime | None
    is_link: bool = False
