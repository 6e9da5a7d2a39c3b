"""Before a commit: whether the lake already counts these rows, under another unit."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ingest.core.editions import is_alias
from ingest.core.errors import ConflictError
from ingest.core.findings import Finding, doubt, note
from ingest.core.model import Overlap, Unit
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.reports.doubles import file_of
from ingest.lake.writer import LakeWriter
from ingest.mirror.rows import RowComparer
from ingest.mirror.work import Predecessor

# A new file is a piece of an old one if this share of its rows, and this many, are in that one.
_PIECE_SHARE = 0.9
_FEWEST_ROWS = 5


def predecessor_of(
    unit: Unit,
    tables: Sequence[Path],
    candidates: Iterable[Predecessor],
    lake_writer: LakeWriter,
    rows: RowComparer,
    has_left: Callable[[Unit], bool],
) -> Manifest | list[Finding]:
    """The unit that left the origin and whose next version this is, or else any doubts."""
    findings = []
    for candidate in candidates:
        old = lake_writer.manifest(unit.dataset, candidate.unit_id)
        if old and (old.listed_as or old.unit_id) == (unit.listed_as or unit.id):
            return old  # An earlier try, or another job, has found it.
        if not (old and old.current):
            continue
        if old.listed_as != candidate.listed_as:  # Another file has taken its place since the plan.
            if has_left(unit):
                raise ConflictError(f"{unit.name} has been renamed again.")
            if not has_left(old.unit([file_of(old)])):
                continue
        shared = rows.shared(rows.of(old), tables)
        is_piece = shared.rows >= max(_PIECE_SHARE * shared.theirs, _FEWEST_ROWS)
        beside = (lake_writer.manifest(unit.dataset, other) for other in candidate.beside)
        if not (shared.is_half or is_piece) or is_snapshot(old, beside, rows):
            continue
        if shared.is_half and rows.is_no_chance(shared, rows.of(old), tables):
            return old
        findings.append(
            doubt(
                "doubled",
                f"{shared.rows:,} rows of {unit.name} are among the {shared.ours:,} of "
                f"{file_of(old).name}, which left the origin and is still in the lake.",
                f"If it replaces that file, retire {old.current.keys[0]} with `ingest rm`, and "
                "run again.",
            )
        )
    return findings


def is_snapshot(unit: Manifest, beside: Iterable[Manifest | None], rows: RowComparer) -> bool:
    """Whether the origin offered most of its rows in another edition too, at the same time."""
    return any(rows.shared(rows.of(unit), rows.of(other)).is_half for other in beside if other)


def overlap_with(
    name: str, tables: Sequence[Path], containers: Sequence[Manifest], rows: RowComparer
) -> tuple[bool, Overlap]:
    """Whether one of `containers` has all of these rows, and what to record."""
    compared, findings = commits_of(containers), []
    for container in containers:
        shared, other = rows.shared(tables, rows.of(container)), file_of(container).name
        if shared.is_contained:
            cause = f"All the rows of {name} are in {other}, so they are counted there alone."
            return True, Overlap(compared=compared, findings=(note("counted-once", cause),))
        # An alias that is ahead of the dated files is one more snapshot.
        if shared.is_half and not is_alias(name):
            cause = (
                f"{name} and {other} share {shared.rows:,} of the first one's {shared.ours:,} "
                "rows, which would be counted twice."
            )
            findings.append(doubt("doubled", cause, "Mirror only one of them."))
    return False, Overlap(compared=compared, findings=tuple(findings))


def commits_of(units: Iterable[Manifest]) -> tuple[str, ...]:
    return tuple(sorted(unit.current.commit for unit in units if unit.current))
