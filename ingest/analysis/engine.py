"""Answering a question: choose the files, count once, and work out the cells and their totals."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa

from ingest.analysis import intervals, mistakes, names, places
from ingest.analysis.cells import TableCells
from ingest.analysis.columns import AskableColumn, Columns
from ingest.analysis.conditions import terms_of
from ingest.analysis.coverage import names_of
from ingest.analysis.denominators import Denominator, Fetch, OtherRows, PopulationCounts
from ingest.analysis.events import Events
from ingest.analysis.messages import RefusalError, Sentence, message
from ingest.analysis.question import Question
from ingest.analysis.result import MEASURES, VALUES, Dimension, Tabulation
from ingest.analysis.session import Limits, Session
from ingest.core.errors import IngestError
from ingest.decoding.catalogue import MUNICIPALITIES
from ingest.lake.metadata import catalog
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.query import snapshot
from ingest.lake.query.duckdb_view import literal
from ingest.lake.query.snapshot import Snapshot
from ingest.lake.storage.base import Store


class MirroredUnits(NamedTuple):
    """The units of a source that was mirrored just now. `fetch` mirrors another beside them."""

    source: str
    units: Catalog
    fetch: Fetch
    notes: Sequence[str]
    unpublished: Sequence[Mapping[str, object]]


def tabulate(
    store: Store,
    dataset: str | Columns | MirroredUnits,
    question: Question,
    as_of: datetime | None = None,
    limits: Limits | None = None,
) -> Tabulation:
    try:
        if question.scale:
            intervals.gamma_quantile()  # Before any long work, as it may not be installed.
        return _Work(Session(store, limits or Limits()), dataset, question, as_of).result()
    except RefusalError as refusal:
        refusal.language = question.language
        raise


def columns_of(store: Store, name: str, as_of: datetime | None = None) -> Columns:
    dataset, table = snapshot.split_name(name, catalog.datasets(store))
    return Columns(store, catalog.read(store, dataset, thorough=bool(as_of)), as_of, table)


class _Work:
    def __init__(
        self,
        session: Session,
        dataset: str | Columns | MirroredUnits,
        question: Question,
        as_of: datetime | None,
    ) -> None:
        self._session, self._question, self._as_of = session, question, as_of
        store = session.store
        if isinstance(dataset, str):
            self._columns, self._mirrored = columns_of(store, dataset, as_of), None
        elif isinstance(dataset, Columns):
            self._columns, self._mirrored = dataset.copy(), None
        else:
            self._columns = Columns(store, dataset.units, unpublished=dataset.unpublished)
            self._mirrored = dataset
        self._asked = [self._columns.find(name) for name in (*question.by, question.across) if name]
        self._asked = list(map(self._with_code, self._asked))
        if len(set(self._asked)) < len(self._asked):
            raise RefusalError("column-twice")
        self._keys = self._keys_of(self._asked)
        is_needed = (
            question.conditions or question.scale or any(one.role == "place" for one in self._asked)
        )
        is_read = is_needed and places.is_listed(self._columns)
        self._references = [snapshot.take(store, MUNICIPALITIES, as_of)] if is_read else []
        self._notes: list[Sentence] = []

    def result(self) -> Tabulation:
        session, question = self._session, self._question
        # Planning runs SQL only for a condition or a rate, and a connection takes time.
        runs_sql = question.conditions or question.scale
        with session.reading(self._references) if runs_sql else nullcontext():
            events, denominator = self._plan()
        read = [self._columns.snapshot(events.coverage.unit_ids)]
        read += [denominator.snapshot] if denominator else []
        with session.reading([*read, *self._references], re.findall(r"\w+", events.sql())):
            queries = [denominator.count()] if denominator else []
            events.count_into("_counted")
            cells = TableCells(session, events, question, denominator)
            namings = [
                names.naming(session, self._columns, one, self._as_of) for one in self._asked
            ]
            parts = self._parts(cells)
            self._refuse_empty(events, parts[0])
            self._note_what_is_unknown(events)
        dimensions = list(map(self._dimension, self._asked, namings))
        parts = [self._named(part, dimensions, namings) for part in parts]
        files = message(
            "files", dataset=self._columns.dataset, files=names_of(events.coverage.present)
        )
        notes = [*events.notes, *self._definitions(events), *events.coverage.notes()]
        notes += [*(denominator.notes if denominator else ()), *cells.notes, *self._notes]
        notes += [message("interval")] if denominator else []
        texts = [one.text(question.language) for one in notes]
        return Tabulation(
            question=question,
            dimensions=dimensions,
            parts=parts,
            counts=self._columns.system.counts,
            own_notes=list(
                dict.fromkeys([*texts, *(self._mirrored.notes if self._mirrored else ())])
            ),
            sources=[*_sources(read), *self._columns.decoded.code_tables],
            sql=";\n\n".join([*queries, events.sql(self._source_terms())]),
            target=(self._mirrored.source,)
            if self._mirrored
            else (session.store.location, self._columns.dataset),
            lake=session.store.location,
            files=files,
        )

    def _with_code(self, column: AskableColumn) -> AskableColumn:
        """Names of places repeat, so a table goes by the code, which brings the name."""
        code = column.name.removesuffix("_name")
        return (
            self._columns.all[code]
            if column.role == "place" and not self._is_asked(code)
            else column
        )

    def _keys_of(self, asked: Sequence[AskableColumn]) -> list[AskableColumn]:
        """A label is grouped by too, where a code may change its meaning between eras."""
        keys = [key for one in asked for key in (one, self._label(one)) if key]
        if self._question.standard:
            if any(one.role == "age" for one in asked):
                raise RefusalError("standard-by-age")
            if "age_group" not in self._columns.all:
                raise RefusalError("no-rates", dataset=self._columns.dataset)
            keys.append(self._columns.all["age_group"])
        return keys

    def _label(self, column: AskableColumn) -> AskableColumn | None:
        label = self._columns.label_of(column)
        return None if label in self._asked or self._columns.labeller(column) else label

    def _plan(self) -> tuple[Events, Denominator | None]:
        session, question, columns = self._session, self._question, self._columns
        fetch = self._mirrored.fetch if self._mirrored else None
        terms = terms_of(session, question.conditions, columns)
        ordered = [one.column for term in terms for one in term.comparisons if one.is_order]
        if not columns.groups and (texts := {one for one in ordered if one.type == "string"}):
            for column in texts:
                columns.with_type(column)
            terms = terms_of(session, question.conditions, columns)
        used = {one.name for one in self._keys}.union(*(term.names for term in terms))
        if used & {"health_region", "health_region_name"}:
            places.require_list(columns)
        mistakes.refuse(session, columns, terms)
        if fetch and self._is_asked("icd_block"):
            with suppress(IngestError):  # It gives only names, and a note tells of their lack.
                fetch(f"datasus:{names.KIT_OF_BLOCKS}")
        events = Events(
            session,
            columns,
            self._keys,
            terms,
            question.measures,
            question.all_records,
            self._as_of,
        )
        if not question.scale:
            return events, None
        kind = OtherRows if question.per else PopulationCounts
        return events, kind(session, events, question, self._as_of, fetch)

    def _source_terms(self) -> list[str]:
        """For the SQL that is shown, since the dataset may have more files than the source."""
        if not self._mirrored:
            return []
        urls = (literal(file.url) for one in self._columns.files for file in one.version.files)
        return [f"_source IN ({', '.join(dict.fromkeys(urls))})"]

    def _is_asked(self, name: str) -> bool:
        return any(one.name == name and not one.stored for one in self._asked)

    def _parts(self, cells: TableCells) -> list[pa.Table]:
        """The cells, the total of each row, that of each column, and the total of all."""
        numbers = [
            [self._keys.index(key) for key in (one, self._label(one)) if key] for one in self._asked
        ]
        across = numbers.pop() if self._question.across else []
        by = [number for some in numbers for number in some]
        whole = cells.table([*by, *across], across)
        total = cells.table([]) if by or across else whole
        rows, columns = (cells.table(by), cells.table(across)) if across else (whole, total)
        if (top := self._question.top) and by:
            measure = next(name for name in reversed(MEASURES) if name in rows.column_names)
            if len(rows) > top:
                self._notes.append(message("top", top=top, rows=len(rows)))
            rows = rows.sort_by([(measure, "descending")]).slice(0, top)
            ranks = {key: rank for rank, key in enumerate(_keys_in(rows, by))}
            kept = sorted(
                (ranks[key], n) for n, key in enumerate(_keys_in(whole, by)) if key in ranks
            )
            whole = whole.take(pa.array([number for _, number in kept], pa.int64()))
        return [whole, rows, columns, total]

    def _refuse_empty(self, events: Events, cells: pa.Table) -> None:
        question = self._question
        value = "standardised" if question.standard else "rate" if question.scale else None
        wanted = [value] if value else list(question.measures)
        if not self._session.values("SELECT 1 FROM _counted WHERE count > 0 LIMIT 1"):
            for column in (one for term in events.terms for one in term.columns):
                says_which_files = column.instead not in ("", "age_years", "sex")
                if says_which_files and not column.type.startswith("date"):
                    raise RefusalError(
                        "zero-or-lacking", column=column.name, instead=column.instead
                    )
            self._notes.append(message("nothing-matches"))
            if not len(cells) and (refusal := events.coverage.refusal()):
                raise refusal
        if len(cells) and all(cells[name].null_count == len(cells) for name in wanted):
            if question.standard and cells["rate"].null_count < len(cells):
                raise RefusalError("not-standardised")
            if refusal := events.coverage.refusal():
                raise refusal
            if question.scale:
                raise RefusalError("no-population")

    def _note_what_is_unknown(self, events: Events) -> None:
        ageless = f"SELECT sum(count) FROM _counted WHERE {events.age_key} IS NULL"
        if self._question.standard and (count := self._session.value(ageless)):
            self._notes.append(message("standard-unknown-ages", count=int(count)))
        if (
            self._is_asked("icd_block")
            and not catalog.read(self._session.store, names.KIT_OF_BLOCKS).manifests
        ):
            self._notes.append(message("no-block-names", source=f"datasus:{names.KIT_OF_BLOCKS}"))

    def _definitions(self, events: Events) -> Iterator[Sentence]:
        columns, coverage, used = self._columns, events.coverage, events.named
        if any(one.code == "no-code-tables" for one in columns.decoded.findings):
            yield message("no-code-tables")
        if self._is_asked("week"):
            yield message("week-of-onset" if columns.day == "onset_date" else "week-of-event")
        named = {one.name for one in used}
        for kind in ("epi", "onset"):
            if self._is_asked(f"{kind}_week") and f"{kind}_year" not in named:
                yield message("week-of-any-year", column=f"{kind}_week", year=f"{kind}_year")
        for unit, amount in columns.split_ages:
            if amount in named and unit not in named:
                yield message("age-code", column=amount)
        homes = (one.role == "place" or one.instead == "municipality" for one in used)
        if columns.system.late_months and not coverage.has_every_resident and any(homes):
            yield message("some-facilities", states=coverage.states)
        if columns.system.late_months and any(one.role == "date" for one in used):
            yield message("billed-late")

    def _dimension(self, column: AskableColumn, naming: names.Naming | None) -> Dimension:
        label = self._label(column)
        label_name = label.name if label else naming.column if naming else None
        return Dimension(
            name=f"{column.name}_2" if column.name in VALUES else column.name,
            label=None if any(one.name == label_name for one in self._asked) else label_name,
            heading=self._columns.heading(column, self._question.language),
            role=column.role,
        )

    def _named(
        self,
        table: pa.Table,
        dimensions: Sequence[Dimension],
        namings: Sequence[names.Naming | None],
    ) -> pa.Table:
        """With the user's names in place of k0 and k1, and the name of each code beside it."""
        found: dict[str, Any] = {}
        for column, dimension, naming in zip(self._asked, dimensions, namings, strict=True):
            number = self._keys.index(column)
            if f"k{number}" not in table.column_names:
                continue
            found[dimension.name] = codes = table[f"k{number}"]
            if dimension.label and naming:
                known = {
                    code: naming.name_of(code) for code in codes.unique().drop_null().to_pylist()
                } | {None: naming.of_blank}
                found[dimension.label] = pa.array(map(known.get, codes.to_pylist()), naming.type)
            elif dimension.label:
                found[dimension.label] = table[f"k{number + 1}"]
        return pa.table(
            found | {name: table[name] for name in table.column_names if name in VALUES}
        )


def _keys_in(table: pa.Table, keys: Sequence[int]) -> Iterator[tuple[object, ...]]:
    return zip(*(table[f"k{key}"].to_pylist() for key in keys), strict=True)


def _sources(snapshots: Iterable[Snapshot]) -> list[dict[str, object]]:
    sources = {
        (one.manifest.dataset, file.url): {
            "dataset": one.manifest.dataset,
            **file.model_dump(mode="json", include={"url", "modified", "sha256"}),
            **one.version.model_dump(mode="json", include={"published_at", "release"}),
        }
        for taken in snapshots
        for one in taken.files
        for file in one.version.files
    }
    return list(sources.values())
