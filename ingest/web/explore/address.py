"""A question as an address holds it. A filter is `OPERATOR.COLUMN=value`, and never SQL."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Self, get_args

from starlette.datastructures import QueryParams

from ingest.core.errors import UsageError
from ingest.web.language import gettext as _

Operator = Literal["in", "at_least", "at_most", "starts_with"]

MOST_BY, MOST_FILTERS, MOST_VALUES = 3, 10, 500

_LISTS = ("by", "measure", "event_columns")
_SINGLES = ("across", "rate", "per", "standard", "top", "all_records")
_OTHERS = ("dataset", "lake", "format", "offset", "filter", "except")


class Narrowing(NamedTuple):
    """The filters on one column. With no values, it is only shown in the form."""

    column: str
    values: dict[Operator, list[str]]
    is_inverted: bool


class Address(NamedTuple):
    """`options` are those of `ingest tabulate`."""

    options: dict[str, str | list[str]]
    narrowings: list[Narrowing]

    @classmethod
    def parse(cls, query: QueryParams) -> Self:
        options: dict[str, str | list[str]] = {}
        filters: dict[str, dict[Operator, list[str]]] = {}
        for name in query:
            given = list(filter(None, query.getlist(name)))
            prefix, _dot, column = name.partition(".")
            if operator := next((it for it in get_args(Operator) if it == prefix and column), None):
                filters.setdefault(column, {})[operator] = list(dict.fromkeys(given))
            elif name in _LISTS and given:
                # The form has a field for each, so there a comma is part of a column's name.
                options[name] = given if query.getlist(name)[1:] else given[0].split(",")
            elif name in _SINGLES and given:
                options[name] = given[-1]
            elif given and name not in _OTHERS:
                raise _unknown(name)
        narrowings = [
            Narrowing(column, filters.get(column, {}), column in query.getlist("except"))
            for column in dict.fromkeys([*filters, *filter(None, query.getlist("filter"))])
        ]
        address = cls(options, narrowings)
        address._check_size()
        return address

    def query(self, without: str | None = None) -> dict[str, list[str]]:
        """`without` is a column whose filters are left out."""
        query: dict[str, list[str]] = {}
        for name, value in self._items(without):
            query.setdefault(name, []).append(value)
        for name in _LISTS:  # Or a name with a comma would be read as two.
            if len(query.get(name, ())) == 1 and "," in query[name][0]:
                query[name].append("")
        return query

    def filters(self) -> "Address":
        return Address({}, self.narrowings)

    def _items(self, without: str | None) -> Iterator[tuple[str, str]]:
        for name, given in self.options.items():
            yield from ((name, it) for it in (given if isinstance(given, list) else [given]))
        for column, values, is_inverted in self.narrowings:
            if column != without:
                yield from ((f"{name}.{column}", it) for name in values for it in values[name])
                yield from [("except", column)] * is_inverted

    def _check_size(self) -> None:
        values = sum(len(some) for each in self.narrowings for some in each.values.values())
        by = self.options.get("by", ())
        if len(by) > MOST_BY or len(self.narrowings) > MOST_FILTERS or values > MOST_VALUES:
            raise UsageError(
                _(
                    "A question may have %(by)s columns as its rows, and %(filters)s filters with "
                    "%(values)s values in all. Ask for fewer.",
                    by=MOST_BY,
                    filters=MOST_FILTERS,
                    values=MOST_VALUES,
                )
            )


def _unknown(name: str) -> UsageError:
    """To ignore it would answer another question than the one that was meant."""
    return UsageError(
        _(
            "The address has “%(name)s”, which is no part of a question. This page takes no SQL: "
            "a filter is written as `in.sex=F` or `at_least.year=2020`.",
            name=name[:80],
        )
    )
