"""From the counts and their denominators to the cells of a table, or to its totals."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from ingest.analysis import derived, grid, intervals
from ingest.analysis.denominators import Denominator, PopulationCounts
from ingest.analysis.events import Events
from ingest.analysis.messages import RefusalError, Sentence, message
from ingest.analysis.question import Question
from ingest.analysis.session import Session
from ingest.lake.query.duckdb_view import literal

FEW_EVENTS = 20
# With more events of unknown age than this, a standardised rate would be clearly too low.
_MOST_UNKNOWN_AGES = 0.1


class TableCells:
    """Reads `_counted`, and for a rate `_people`. A key is its number in `events.keys`."""

    def __init__(
        self, session: Session, events: Events, question: Question, denominator: Denominator | None
    ) -> None:
        self._session, self._events, self._question = session, events, question
        self._denominator = denominator
        self._shared = [events.keys.index(one) for one in denominator.shared] if denominator else []
        self.notes: list[Sentence] = []

    def table(self, keys: Sequence[int], across: Sequence[int] = ()) -> pa.Table:
        """In order, with k0, k1 and so on, the measures and `marks`."""
        session = self._session
        self._fill(keys, across)
        self._judge(keys)
        shared = [key for key in keys if key in self._shared]
        joins = [f"LEFT JOIN ({self._sums(keys)}) AS sums ON {_same('sums', keys)}"]
        joins.append(f"JOIN _standings ON {_same('_standings', self._judged(keys))}")
        if self._denominator:
            people = f"SELECT {_listed(shared)} sum(population) AS people FROM _people GROUP BY ALL"
            joins.append(f"LEFT JOIN ({people}) AS everyone ON {_same('everyone', shared, '=')}")
        if self._question.standard:
            joins += self._standardising(keys, shared)
        values, marks = self._values(keys)
        selected = [f"_grid.k{key}" for key in keys] + [f'{v} AS "{n}"' for n, v in values.items()]
        selected.append(
            f"nullif(concat_ws(',', nullif(_standings.marks, ''), {', '.join(marks)}), '') AS marks"
        )
        # A week that has no events, and that the files do not cover, is no part of the table.
        is_dated = any(self._events.keys[key].role == "date" for key in keys)
        shown = "has_zero OR NOT has_value OR events IS NOT NULL" if is_dated else "true"
        table = session.table(
            f"SELECT {', '.join(selected)} FROM _grid {' '.join(joins)} WHERE {shown} "
            f"ORDER BY {', '.join(map(self._order, keys)) or '1'}"
        )
        return self._with_rates(table) if self._denominator else table

    def _fill(self, keys: Sequence[int], across: Sequence[int]) -> None:
        session, most = self._session, self._session.limits.cells
        if not keys:
            session.keep("_grid", "SELECT 1")
            return
        people = self._shared if isinstance(self._denominator, PopulationCounts) else []
        axes = list(grid.axes(session, self._events, keys, people))
        rest = [key for key in keys if not any(key in some for some, _ in axes)]
        for some in ([k for k in rest if k not in across], [k for k in rest if k in across]):
            axes += [(some, self._seen(some))] if some else []
        query = self._seen(keys)
        sizes = [session.value(f"SELECT count(*) FROM ({sql})") for _, sql in axes]
        if math.prod(sizes) <= most:
            query += f" UNION BY NAME FROM {', '.join(f'({sql})' for _, sql in axes)}"
        else:
            self.notes.append(message("zeros-left-out"))
        session.keep("_grid", f"FROM ({query}) LIMIT {most + 1}")
        if session.value("SELECT count(*) FROM _grid") > most:
            raise RefusalError("too-many-cells", most=most)

    def _seen(self, keys: Sequence[int]) -> str:
        return f"SELECT DISTINCT {_listed(keys)} FROM _counted WHERE {self._events.weight} > 0"

    def _judged(self, keys: Sequence[int]) -> list[int]:
        """Those that tell which files a cell comes from."""
        columns = self._events.columns
        roles = ("date", "place") if columns.state_is_residence else ("date",)
        return [
            key
            for key in keys
            if (one := self._events.keys[key]).name in columns.partitions or one.role in roles
        ]

    def _judge(self, keys: Sequence[int]) -> None:
        judged = self._judged(keys)
        cells = self._session.table(f"SELECT DISTINCT {_listed(judged)} 0 AS _ FROM _grid")
        names = [self._events.keys[key].name for key in judged]
        rows = zip(*cells.to_pydict().values(), strict=True)
        standings = [
            self._events.coverage.standing(dict(zip(names, r, strict=False))) for r in rows
        ]
        more = self._denominator.marks if self._denominator else set()
        marks = [",".join(sorted(one.marks | more)) for one in standings]
        cells = cells.append_column("marks", pa.array(marks, pa.string()))
        for name in ("has_value", "has_zero", "has_rate"):
            cells = cells.append_column(
                name, pa.array([getattr(one, name) for one in standings], pa.bool_())
            )
        self._session.add("_standings", cells)

    def _sums(self, keys: Sequence[int]) -> str:
        sums = ["sum(count)::BIGINT AS events"]
        for measure in self._events.measures:
            names = (f"{measure.kind}_{part}" for part in ("total", "values", "blanks"))
            sums += [f"sum({name}) AS {name}" for name in names]
        if self._question.standard:
            sums.append(f"sum(count) FILTER ({self._events.age_key} IS NULL) AS ageless")
        rows = f"_counted WHERE {self._events.weight} > 0"
        return f"SELECT {_listed(keys)} {', '.join(sums)} FROM {rows} GROUP BY ALL"

    def _standardising(self, keys: Sequence[int], shared: Sequence[int]) -> list[str]:
        """The sums over ages that a standardised rate and its interval need."""
        age = self._events.age_key
        self._session.keep(
            "_event_weights",
            f"SELECT {_listed(shared)} age, any_value(weight) / sum(population) AS weight "
            f"FROM _people JOIN _weights ON {age} = age GROUP BY ALL HAVING sum(population) > 0",
        )
        on = "".join(f" AND _counted.k{key} = weights.k{key}" for key in shared)
        weighted = (
            f"SELECT {''.join(f'_counted.k{key}, ' for key in keys)} "
            "sum(count * weight) AS weighted, sum(count * weight * weight) AS variance "
            f"FROM _counted JOIN _event_weights AS weights ON _counted.{age} = age{on} GROUP BY ALL"
        )
        ages = (
            f"SELECT {_listed(shared)} max(weight) AS largest, "
            "count(*) = (SELECT count(*) FROM _weights) AS has_ages "
            "FROM _event_weights GROUP BY ALL"
        )
        return [
            f"LEFT JOIN ({weighted}) AS w ON {_same('w', keys)}",
            f"LEFT JOIN ({ages}) AS ages ON {_same('ages', shared, '=')}",
        ]

    def _values(self, keys: Sequence[int]) -> tuple[dict[str, str], list[str]]:
        """SQL for each value, and for each mark that depends on the values."""
        zero = "CASE WHEN has_zero THEN 0 END"
        values = (
            {"count": f"coalesce(events, {zero})"} if "count" in self._question.measures else {}
        )
        for measure in self._events.measures:
            if measure.kind == "sum":
                kind = "BIGINT" if "int" in measure.column.type else "DOUBLE"
                values["sum"] = f"(CASE WHEN events IS NULL THEN {zero} ELSE sum_total END)::{kind}"
            else:
                rows = "events - mean_blanks" if measure.adds_left_out else "mean_values"
                values["mean"] = f"CASE WHEN {rows} > 0 THEN mean_total::DOUBLE / ({rows}) END"
        values = {name: f"CASE WHEN has_value THEN {value} END" for name, value in values.items()}
        if not self._denominator:
            return values, ["NULL"]
        is_rated = "has_value AND has_rate AND people > 0" + "".join(
            f" AND NOT ends_with(_grid.k{key}, '0000')"  # The code of an unknown municipality.
            for key in keys
            if self._events.keys[key].name == "municipality"
        )
        values["population"] = f"CASE WHEN {is_rated} THEN people::DOUBLE END"
        marks = [
            f"CASE WHEN {is_rated} "
            f"THEN CASE WHEN coalesce(events, 0) < {FEW_EVENTS} THEN 'few-events' END "
            "WHEN has_value AND has_rate THEN 'no-denominator' END"
        ]
        if self._question.standard:
            is_ageless = (
                f"coalesce(ageless = events OR events >= {FEW_EVENTS} "
                f"AND ageless > {_MOST_UNKNOWN_AGES} * events, false)"
            )
            is_standardised = f"{is_rated} AND has_ages AND NOT {is_ageless}"
            for name in ("weighted", "variance", "largest"):
                values[name] = f"CASE WHEN {is_standardised} THEN coalesce({name}, 0) END"
            marks.append(
                f"CASE WHEN {is_standardised} THEN CASE WHEN ageless > 0 THEN 'unknown-age' END "
                f"WHEN {is_rated} THEN 'not-standardised' END"
            )
        return values, marks

    def _with_rates(self, table: pa.Table) -> pa.Table:
        def numbers(name: str) -> Any:
            return table[name].cast(pa.float64()).to_numpy()

        count, people, scale = numbers("count"), numbers("population"), self._question.scale or 1
        rates = {"rate": [one / people for one in (count, *intervals.poisson(count))]}
        if self._question.standard:
            weighted = numbers("weighted")
            rates["standardised"] = [
                weighted,
                *intervals.gamma(weighted, numbers("variance"), numbers("largest")),
            ]
        marks = table["marks"]
        table = table.select(range(table.column_names.index("population") + 1))
        for name, three in rates.items():
            for ending, values in zip(("", "_low", "_high"), three, strict=True):
                table = table.append_column(
                    name + ending, pa.array(values * scale, from_pandas=True)
                )
        return table.append_column("marks", marks)

    def _order(self, key: int) -> str:
        column, value = self._events.keys[key], f"_grid.k{key}"
        lines = self._events.columns.orders.get(column.name, {})
        order = sorted(lines, key=lines.__getitem__) or (
            not column.stored and derived.ORDERS.get(column.name)
        )
        if order:
            return f"{value} IS NULL, list_position([{', '.join(map(literal, order))}], {value})"
        return f"TRY_CAST({value} AS DOUBLE), {value}" if "string" in column.type else value


def _listed(keys: Iterable[int]) -> str:
    return "".join(f"k{key}, " for key in keys)


def _same(table: str, keys: Sequence[int], sign: str = "IS NOT DISTINCT FROM") -> str:
    """With `=`, an unknown value meets nothing."""
    return " AND ".join(f"_grid.k{key} {sign} {table}.k{key}" for key in keys) or "true"
