"""Answering one task, in a child process: the form, and then the table, a download or rows."""

import json
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

from ingest.analysis import engine, places
from ingest.analysis.columns import AskableColumn
from ingest.analysis.conditions import all_of, terms_of
from ingest.analysis.messages import RefusalError
from ingest.analysis.page import ResultPage
from ingest.analysis.question import Question
from ingest.analysis.result import Tabulation
from ingest.analysis.session import Limits, Session
from ingest.core.errors import UsageError
from ingest.decoding.catalogue import MUNICIPALITIES
from ingest.lake.metadata import catalog
from ingest.lake.query import snapshot
from ingest.lake.storage import open_store
from ingest.web import language
from ingest.web.dashboard.paging import Window
from ingest.web.explore import filters
from ingest.web.explore.answer import (
    Choices,
    ColumnHeading,
    PageAnswer,
    QuestionForm,
    RowSample,
    ShownTable,
    Task,
)
from ingest.web.explore.form import choices_of, form_of
from ingest.web.explore.masking import Masks
from ingest.web.language import gettext as _

_TABLE_ROWS, _TABLE_CELLS, _ROWS, _LONGEST_CELL = 200, 10_000, 25, 2000


@dataclass
class _Known:
    """What has been read of one version of a dataset."""

    masks: Masks | None = None
    choices: dict[tuple[str, str], Choices] = field(default_factory=dict)


@lru_cache(maxsize=16)
def _known(*version: object) -> _Known:
    return _Known()


def answer(task: Task) -> PageAnswer:
    language.LANGUAGE.set(task.language)
    try:
        return _Answering(task).answer()
    except UsageError as error:
        raise UsageError(_reason(error)) from error


def _reason(error: UsageError) -> str:
    return (
        error.message.text(language.LANGUAGE.get())
        if isinstance(error, RefusalError)
        else str(error)
    )


class _Answering:
    def __init__(self, task: Task) -> None:
        self._task, self._store = task, open_store(task.lake)
        limits = Limits(cells=task.limits.cells, memory_mb=task.limits.memory_mb)
        self._session = Session(self._store, limits)
        self._version = engine.columns_of(self._store, task.dataset)
        self._columns = columns = self._version.copy()
        files = tuple((it.place, it.output.sha256) for it in columns.files)
        self._known = _known(
            task.lake, columns.dataset, files, columns.decoded.fingerprint, task.shown_columns
        )
        self._masks = self._known.masks = self._known.masks or Masks(
            self._session, columns, task.shown_columns
        )

    def answer(self) -> PageAnswer:
        task, form = self._task, form_of(self._columns, self._masks, self._store)
        choices: dict[str, Choices] = {}
        conditions: list[str] = []
        said: list[str] = []
        try:
            for given in task.address.narrowings:
                column = self._allowed(given.column)
                choices[given.column] = offered = self._choices(column, form)
                chosen = filters.with_codes(given, offered)
                conditions += filters.conditions(chosen, column, offered)
                said += filters.in_words(chosen, offered)
            if task.wanted == "rows":
                return PageAnswer(form, choices, self._rows(conditions, form))
            if task.wanted != "table":
                return PageAnswer(form, choices, self._tabulate(conditions).to_bytes(task.wanted))
            if task.address.options or conditions:
                return PageAnswer(
                    form, choices, _table(self._tabulate(conditions), said, task.offset)
                )
            return PageAnswer(form, choices)
        except UsageError as error:
            # The question may have shown that one more column must be masked.
            form = form_of(self._columns, self._masks, self._store)
            return PageAnswer(form, choices, problem=_reason(error))

    def _allowed(self, name: str) -> AskableColumn:
        """Every name that a question gives passes here, in whatever spelling."""
        column = self._columns.find(name.strip())
        self._masks.check(self._session, self._columns, column)
        return column

    def _reading(self, used: Iterable[AskableColumn] = ()) -> AbstractContextManager[None]:
        """Naming the `used` columns makes them faster, but may reorder the rows."""
        columns = self._columns
        tables = [columns.snapshot({it.manifest.unit_id for it in columns.files})]
        if places.is_listed(columns):
            tables.append(snapshot.take(self._store, MUNICIPALITIES))
        names = [name for it in used for name in (it.name, *it.reads)]
        return self._session.reading(tables, names)

    def _choices(self, column: AskableColumn, form: QuestionForm) -> Choices:
        if (key := (column.name, self._task.language)) not in self._known.choices:
            with self._reading([column]):
                self._known.choices[key] = choices_of(self._session, self._columns, column, form)
        return self._known.choices[key]

    def _tabulate(self, conditions: Sequence[str]) -> Tabulation:
        task = self._task
        question = Question.of(
            **task.address.options, where=" AND ".join(conditions) or None, language=task.language
        )
        for name in filter(None, [*question.by, question.across, *question.measures.values()]):
            self._allowed(name)
        if question.per and question.per not in catalog.datasets(self._store):
            raise UsageError(
                _("No such dataset: no lake of this service has %(name)r.", name=question.per)
            )
        result = engine.tabulate(self._store, self._version, question, limits=self._session.limits)
        _cells, rows, spread, _total = map(len, result.parts)
        if rows * spread > task.limits.cells:
            raise RefusalError("too-many-cells", most=task.limits.cells)
        return result

    def _rows(self, conditions: Sequence[str], form: QuestionForm) -> RowSample:
        session, columns, masks = self._session, self._columns, self._masks
        shown = [
            *(columns.all[name] for name in columns.partitions if name in columns.all),
            *masks.own,
        ]
        labels = [None if masks.hides(it) else columns.label_of(it) for it in shown]
        cells = [f"to_json({it.quoted})::VARCHAR" if "<" in it.type else it.quoted for it in shown]
        cells += [label.quoted if label else "NULL" for label in labels]
        with self._reading(map(columns.find, (it.column for it in self._task.address.narrowings))):
            terms = terms_of(session, conditions, columns)
            used = [it for term in terms for it in term.columns]
            chosen = f"FROM {columns.table_sql(used)} WHERE {all_of(terms)}"
            (count,) = session.values(f"SELECT count(*) {chosen}")
        paging = Window.at(self._task.offset, _ROWS, count)
        with self._reading():
            read = session.table(
                f"SELECT {', '.join(cells)} {chosen} LIMIT {_ROWS} OFFSET {paging.offset}"
            )
        values = [it.to_pylist() for it in read.columns]
        masks.learn({it.name: some for it, some in zip(shown, values, strict=False)})
        return RowSample(
            [form.field(it.name) for it in shown],
            [
                [
                    (
                        _text(masks.shown(it, row[n])),
                        "" if masks.hides(it) else row[len(shown) + n] or "",
                    )
                    for n, it in enumerate(shown)
                ]
                for row in zip(*values, strict=True)
            ],
            paging,
        )


def _table(result: Tabulation, said: Sequence[str], offset: int) -> ShownTable:
    page = ResultPage(result)
    step = max(10, min(_TABLE_ROWS, _TABLE_CELLS // len(page.headings)))
    paging, total = Window.at(offset, step, page.size), page.total()
    notes, chart = list(result.notes), None
    try:
        chart = result.svg().encode() if result.dimensions and page.size else None
    except UsageError as error:  # The extra that draws is not installed.
        notes.append(str(error))

    def texts(row: Sequence[Any]) -> list[str]:
        return page.texts([_text(it) if isinstance(it, date) else it for it in row])

    return ShownTable(
        result.title,
        " · ".join([result.subtitle.partition(" · ")[0], *said]),
        [(name, len(list(same))) for name, same in groupby(it.group for it in page.headings)],
        [ColumnHeading(it.text, it.places is not None) for it in page.headings],
        [texts(row) for row in islice(page.rows(), paging.offset, paging.end)],
        total and texts(total),
        paging,
        chart,
        notes,
        result.command,
        result.python,
    )


def _text(value: object) -> str:
    """A whole number may be a code or a year, so it gets no separators."""
    if isinstance(value, datetime):
        return f"{language.day(value)} {value.timetz()}"
    if isinstance(value, date):
        return language.day(value)
    if isinstance(value, float | Decimal):
        return language.fraction(value)
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    text = "" if value is None else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
