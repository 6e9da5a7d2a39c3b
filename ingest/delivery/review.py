"""The doubts that hold a push: rows that this lake does not own, and columns that change."""

from collections.abc import Iterator, Mapping

from ingest.core.findings import Finding
from ingest.core.text import plural, some_of
from ingest.delivery.plan import content_of, kind_of
from ingest.delivery.request import PushRequest
from ingest.delivery.target import PushedUnit, PushState
from ingest.lake.metadata.manifest import Manifest


def review(
    old: PushState, new: PushState, units: Mapping[str, Manifest], request: PushRequest, lake: str
) -> Iterator[Finding]:
    """`units` are the lake's, by tag, with those that it retired."""

    def doubt(code: str, cause: str, advice: str, flag: str) -> Finding:
        # The codes are not those of --allow, which concerns a mirror's files.
        remedy = f"{advice}, run once: {request.command(lake, new.dataset)} {flag}"
        return Finding(
            level="doubt", code=code, cause=f"{cause} No row was changed.", remedy=remedy
        )

    if not request.adopt and (strange := _strange_rows(old, units)):
        yield doubt(
            "other-lake",
            f"The table holds {strange} that the lake {lake} never knew.",
            "Check that this is the right lake, that its volume is mounted, and that its mirror "
            "has fetched every file. To make the table equal to this lake, and lose those rows",
            "--adopt",
        )
    types = {column.name: column.type for column in old.columns}
    changed = [
        f"{one.name} from {types[one.name]} to {one.type}"
        for one in new.columns
        if kind_of(types.get(one.name, one.type)) != kind_of(one.type)
    ]
    if changed and not request.accept_types:
        yield doubt(
            "type-changed",
            f"A change of type would break the table's readers: {some_of(changed)}.",
            "`ingest schema` shows which files changed it. To let the change through",
            "--accept-types",
        )
    added = [one.name for one in new.columns if one.name not in types]
    if added and types and request.new_columns == "hold":
        yield doubt(
            "new-column",
            f"The table would get {plural(len(added), 'new column')}: {some_of(added)}.",
            "Choose the columns with --columns, or, to add them",
            "--new-columns add",
        )


def _strange_rows(old: PushState, units: Mapping[str, Manifest]) -> str | None:
    """How much of the table this lake has no right to remove or replace, in words."""
    if old.unrecorded_rows > sum(one.current.rows for one in units.values() if one.current):
        return f"{plural(old.unrecorded_rows, 'row')} with no record, among them some"
    commits = {version.commit for unit in units.values() for version in unit.versions}
    # A lake that was moved, or restored from a backup, still has commits that the table knows.
    is_same_lake = any(unit.first_commit in commits for unit in old.units.values())
    strange = [
        unit
        for tag, unit in old.units.items()
        if tag not in units
        or not units[tag].versions
        or not (is_same_lake or _has_had(units[tag], unit))
    ]
    rows = plural(sum(unit.rows for unit in strange), "row")
    return f"{plural(len(strange), 'unit')} ({rows})" if strange else None


def _has_had(manifest: Manifest, unit: PushedUnit) -> bool:
    if unit.content is None:  # An earlier release recorded only the number of rows.
        return any(sum(one.rows for one in v.outputs) >= unit.rows for v in manifest.versions)
    return unit.content in map(content_of, manifest.versions)
