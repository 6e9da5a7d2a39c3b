"""A result as lines, bars, an epidemic curve or an age pyramid."""

import io
import math
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from threading import Lock
from typing import Any
from xml.etree import ElementTree

from ingest.analysis import calendar, derived
from ingest.analysis.messages import Sentence, heading, message, number
from ingest.analysis.page import Row, name_of
from ingest.analysis.result import Dimension, Tabulation
from ingest.core.extras import missing_extra
from ingest.core.text import printable
from ingest.decoding.values import epidemiological_week

try:
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.text import Text
    from matplotlib.ticker import FuncFormatter, MaxNLocator
except ImportError as error:
    raise missing_extra("A chart", "analysis") from error

# Okabe and Ito's, which people with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444")
_MOST_BARS, _MOST_TICKS, _LONGEST_NAME = 30, 13, 52
_WIDTH, _NOTE_LINE, _PALE = 9.0, 0.135, 0.4
_AXES = (
    ["week"],
    *([f"{kind}_year", f"{kind}_week"] for kind in ("onset", "epi")),
    ["onset_week"],
    ["epi_week"],
    ["year", "month"],
    *([name] for name in ("month", "onset_year", "epi_year", "year")),
)
_SAVING = Lock()  # The settings of matplotlib are shared by all threads.
_SVG = "http://www.w3.org/2000/svg"


class _Chart(Figure):
    """Shows itself in a notebook, with no need of pyplot."""

    def _repr_svg_(self) -> str:
        return as_svg(self)


def draw(result: Tabulation, with_notes: bool = True) -> Figure:
    return _Drawing(result).finished(with_notes)


def as_svg(figure: Figure) -> str:
    """Styles become attributes, which a page's content security policy does not block."""
    text = io.StringIO()
    with _SAVING, rc_context({"svg.fonttype": "none"}):
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    root = ElementTree.fromstring(text.getvalue())
    for element in list(root.iter()):
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [child for child in element if not child.tag.endswith("style")]
        styles = (one.partition(":") for one in element.attrib.pop("style", "").split(";"))
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()}
        element.attrib |= {name.strip(): value.strip() for name, _, value in styles if value}
    root.attrib |= {
        "xmlns": _SVG,
        "role": "img",
        "aria-label": str(figure.get_label()),
        "stroke-linejoin": "round",
    }
    return ElementTree.tostring(root, encoding="unicode")


class _Drawing:
    def __init__(self, result: Tabulation) -> None:
        self._result, self._value = result, result.measure
        self._language = result.question.language
        self._figure = _Chart(layout="constrained")
        self._axes: Any = self._figure.add_subplot()
        self._height = 4.6
        self._notes: list[Sentence] = []
        self._rows: list[Row] = list(result.rows)
        dimensions = list(result.dimensions)
        self._time = [] if result.question.top else _time_axis(dimensions, self._rows)
        if sorted(one.name for one in dimensions) == ["age_group", "sex"] and all(
            one.role != "other" for one in dimensions
        ):
            self._pyramid()
        elif len({self._moment(row) for row in self._rows} - {None}) > 1:
            self._over_time([one for one in dimensions if one not in self._time])
        else:
            series = dimensions[-1:] if len(dimensions) > 1 else []
            if not result.question.across and len(self._series(series, math.inf)) > len(_COLOURS):
                series = []
            self._bars(dimensions[: len(dimensions) - len(series)], series)

    def finished(self, with_notes: bool) -> Figure:
        figure, axes, result = self._figure, self._axes, self._result
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=9)
        notes = [one.text(self._language) for one in self._notes]
        if self._value in ("rate", "standardised"):
            notes.append(message("chart-interval").text(self._language))
        marks = {one for row in self._rows for one in (row.get("marks") or "").split(",") if one}
        if marks:
            named = [heading(one, self._language) for one in sorted(marks)]
            notes.append(message("chart-pale", marks=named).text(self._language))
        notes += result.notes if with_notes else ()
        lines = textwrap.wrap(printable(" ".join(notes)), 165)
        title = textwrap.wrap(printable(result.title), 85)
        below, above = _NOTE_LINE * len(lines) + 0.1, 0.24 * len(title) + 0.32
        height = self._height + below + above
        figure.set_size_inches(_WIDTH, height)
        figure.set_layout_engine("constrained", rect=(0, below / height, 1, self._height / height))
        figure.text(0.01, 1 - 0.08 / height, "\n".join(title), size=12, weight="bold", va="top")
        subtitle = textwrap.shorten(printable(result.subtitle), 130, placeholder="…")
        figure.text(0.01, 1 - (above - 0.08) / height, subtitle, size=9, color="#444444")
        figure.text(0.01, 0.06 / height, "\n".join(lines), size=7, color="#444444", va="bottom")
        figure.set_label(printable(result.title))
        for text in figure.findobj(Text):
            text.set_parse_math(False)  # Or R$ 5 and R$ 6 would be a formula.
        return figure

    def _series(
        self, dimensions: Sequence[Dimension], most: float = len(_COLOURS)
    ) -> dict[str, list[Row]]:
        """The rows by their name in these dimensions. Of too many, the largest."""
        series = defaultdict(list)
        for row in self._rows:
            series[", ".join(name_of(row, one, self._result) for one in dimensions)].append(row)
        if len(series) <= most:
            return series
        self._notes.append(message("chart-largest", most=most, all=len(series)))
        return dict(self._largest_first(series)[: int(most)])

    def _largest_first(self, series: Mapping[str, list[Row]]) -> list[tuple[str, list[Row]]]:
        return sorted(series.items(), key=lambda one: -sum(row[self._value] or 0 for row in one[1]))

    def _bars(self, categories: Sequence[Dimension], others: Sequence[Dimension]) -> None:
        is_ordered = any(one.role in ("age", "period", "date") for one in categories)
        bars = self._series(categories, _MOST_BARS * (4 if is_ordered else 1))
        if not is_ordered:
            bars = dict(self._largest_first(bars))
        if empty := [
            name for name, rows in bars.items() if all(row[self._value] is None for row in rows)
        ]:
            self._notes.append(message("chart-no-value", names=empty))
        bars = {name: rows for name, rows in bars.items() if name not in empty}
        places = {id(row): place for place, rows in enumerate(bars.values()) for row in rows}
        series = self._series(others)
        thickness = 0.8 / max(len(series), 1)
        for n, rows in enumerate(series.values()):
            shown = [row for row in rows if id(row) in places]
            middles = [places[id(row)] - 0.4 + thickness * (n + 0.5) for row in shown]
            self._draw_bars(middles, shown, thickness, _COLOURS[n])
        self._axes.set_yticks(range(len(bars)), [_short(name) for name in bars])
        self._axes.set_ylim(max(len(bars), 1) - 0.4, -0.6)
        self._height = 1.1 + len(bars) * (0.14 + 0.11 * len(series))
        self._value_axis(self._axes.xaxis)
        self._legend(list(series))

    def _pyramid(self) -> None:
        groups = derived.AGE_GROUPS
        for n, (sex, side) in enumerate((("F", 1), ("M", -1))):
            rows = [row for row in self._rows if row["sex"] == sex and row["age_group"]]
            self._draw_bars(
                [groups.index(row["age_group"]) for row in rows], rows, 0.85, _COLOURS[n], side
            )
        widest = max(map(abs, self._axes.get_xlim()))
        self._axes.set_xlim(-widest, widest)
        self._axes.set_yticks(range(len(groups)), groups)
        self._axes.set_ylabel(heading("age_group", self._language))
        self._value_axis(self._axes.xaxis, is_mirrored=True)
        self._legend([heading(f"sex-{sex}", self._language) for sex in "FM"])
        self._note_left_out([row for row in self._rows if not (row["sex"] and row["age_group"])])

    def _draw_bars(
        self,
        middles: Sequence[float],
        rows: Sequence[Row],
        thickness: float,
        colour: str,
        side: int = 1,
    ) -> None:
        values = [side * one for one in _numbers(rows, self._value)]
        _fade(self._axes.barh(middles, values, thickness, color=colour), rows)
        if rows and f"{self._value}_low" in rows[0]:
            low, high = (
                [side * one for one in _numbers(rows, self._value + end)]
                for end in ("_low", "_high")
            )
            self._axes.hlines(middles, low, high, color="#222222", linewidth=1)

    def _over_time(self, others: Sequence[Dimension]) -> None:
        """A period with no value breaks the line, and is never drawn as zero."""
        dated = [row for row in self._rows if self._moment(row)]
        inside = [row for row in dated if "outside" not in (row.get("marks") or "")] or dated
        drawn = set(map(id, inside))
        self._note_left_out([row for row in self._rows if id(row) not in drawn])
        self._rows = inside
        # Another column of time makes series only if it splits a moment, as a month does a week.
        timeless = [one for one in others if one.role not in ("date", "period")]
        cells = {repr([self._moment(row), *(row[one.name] for one in timeless)]) for row in inside}
        others = timeless if len(cells) == len(inside) else others
        moments = dict(sorted(filter(None, map(self._moment, inside))))
        first, last = min(moments), max(moments)
        steps = range(first, last + 1)
        series = self._series(others)
        is_curve = len(series) == 1 and self._value == "count" and self._time[0].role == "date"
        for colour, rows in zip(_COLOURS, series.values(), strict=False):
            at = {moment[0]: row for row in rows if (moment := self._moment(row))}
            if is_curve:
                _fade(self._axes.bar(list(at), _numbers(rows, "count"), 0.9, color=colour), rows)
            else:
                self._line(steps, [at.get(step, {}) for step in steps], colour)
        ticks, gap = [first], math.ceil(len(steps) / _MOST_TICKS)
        for step in moments:
            ticks += [step] if step - ticks[-1] >= gap else []
        self._axes.set_xticks(ticks, [moments[step] for step in ticks], rotation=30, ha="right")
        self._axes.set_xlabel(printable(", ".join(one.heading for one in self._time)))
        low, high = self._axes.dataLim.intervaly
        self._axes.set_ylim(1.05 * min(0, low), 1.05 * high if high > 0 else 1)
        self._value_axis(self._axes.yaxis)
        self._legend(list(series))

    def _moment(self, row: Row) -> tuple[int, str] | None:
        """A row's place in time, in steps of its own period, and the name of that period."""
        cell = {one.name: row[one.name] for one in self._time}
        if not cell or None in cell.values():
            return None
        if days := calendar.days_of(cell):
            first, last = days
            middle = first + (last - first) / 2
            if first == last:
                return first.toordinal(), str(first)
            if (last - first).days < 7:
                return first.toordinal() // 7, "{}/{:02}".format(*epidemiological_week(middle))
            return middle.year, str(middle.year)
        if len(cell) == 1:
            (number,) = cell.values()
            return number, str(number)
        return 12 * cell["year"] + cell["month"], f"{cell['year']}-{cell['month']:02}"

    def _line(self, steps: range, rows: Sequence[Row], colour: str) -> None:
        axes, values = self._axes, _numbers(rows, self._value)
        axes.plot(steps, values, color=colour, linewidth=1.6)
        faces = ["white" if row.get("marks") else colour for row in rows]
        axes.scatter(steps, values, 16, faces, edgecolors=colour, zorder=3)
        if self._value in ("rate", "standardised"):
            axes.vlines(
                steps,
                *(_numbers(rows, self._value + end) for end in ("_low", "_high")),
                color=colour,
                linewidth=1,
            )

    def _value_axis(self, axis: Any, is_mirrored: bool = False) -> None:
        def shown(value: float, _: int) -> str:
            text = number(abs(value) if is_mirrored else value, self._language, 6)
            return text.rstrip("0")[:-1] if text.endswith("000000") else text.rstrip("0")

        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=self._value == "count"))
        axis.set_major_formatter(FuncFormatter(shown))
        axis.set_label_text(printable(self._result.heading(self._value)))
        axis.grid(color="#DDDDDD")

    def _legend(self, names: Sequence[str]) -> None:
        if any(names):
            patches = [
                self._axes.fill([], [], color=colour)[0] for colour in _COLOURS[: len(names)]
            ]
            self._axes.legend(
                patches,
                map(_short, names),
                frameon=False,
                fontsize=9,
                loc="upper left",
                bbox_to_anchor=(1, 1),
            )

    def _note_left_out(self, rows: Sequence[Row]) -> None:
        if count := sum(row.get("count") or 0 for row in rows):
            self._notes.append(message("chart-left-out", count=count))
        elif any(row[self._value] for row in rows):
            self._notes.append(message("chart-rows-left-out", count=len(rows)))


def _time_axis(dimensions: Sequence[Dimension], rows: Sequence[Row]) -> list[Dimension]:
    """The dimensions that give the finest place in time, if any do."""
    for one in dimensions:
        if any(type(row[one.name]) is date for row in rows):
            return [one]
    times = {one.name: one for one in dimensions if one.role in ("date", "period")}
    return next(([times[n] for n in names] for names in _AXES if times.keys() >= set(names)), [])


def _fade(bars: Sequence[Any], rows: Sequence[Row]) -> None:
    for bar, row in zip(bars, rows, strict=True):
        bar.set_alpha(_PALE if row.get("marks") else 1)


def _numbers(rows: Sequence[Row], name: str) -> list[float]:
    return [math.nan if row.get(name) is None else row[name] for row in rows]


def _short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
