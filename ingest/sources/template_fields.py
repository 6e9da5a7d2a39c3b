"""Reading the fields of a template: `{year:2020..}`, `{month:01..12}`, `{state:AC,RJ}`."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product

from ingest.core.errors import UsageError
from ingest.core.text import plural

MAX_ADDRESSES = 10_000

_FIELD = re.compile(r"\{([A-Za-z]\w*)(?::([\w\s.,-]*))?\}")
_RANGE = re.compile(r"([0-9]{1,9})\s*\.\.\s*([0-9]{0,9})")
# Braces with another name and one value, as in `?where={uf:SP}`, are a part of the address.
_USUAL_NAMES = ("state", "year", "month", "day")


def is_template(uri: str) -> bool:
    return ("://" in uri or uri.startswith("demas:")) and "{" in uri and bool(_specs(uri))


def expand(uri: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each address with its partitions, the last values first."""
    values = {name: _values(name, spec) for name, spec in _specs(uri).items()}
    if (count := math.prod(map(len, values.values()))) > MAX_ADDRESSES:
        raise _too_many(count)
    for chosen in product(*map(reversed, values.values())):
        fields = dict(zip(values, chosen, strict=True))
        yield _fill(uri, fields), {name: _partition(name, text) for name, text in fields.items()}


def with_names(uri: str) -> str:
    """The template with each field's name in its place, which is the same for every range."""
    return _fill(uri, {name: name for name in _specs(uri)})


def _fill(uri: str, fields: dict[str, str]) -> str:
    return _FIELD.sub(lambda field: fields.get(field[1], field[0]), uri)


def _specs(uri: str) -> dict[str, str]:
    specs: dict[str, str] = {}
    for field in _FIELD.finditer(uri):
        name, spec = field.groups()
        is_field = spec is not None and (name in _USUAL_NAMES or "," in spec or ".." in spec)
        if is_field and specs.setdefault(name, spec) != spec:
            raise UsageError(
                f"The template gives {name} two sets of values. Give them once, and write"
                f" {{{name}}} in the other places."
            )
    return specs


def _values(name: str, spec: str) -> list[str]:
    values: dict[str, str] = {}
    for item in map(str.strip, spec.split(",")):
        if span := _RANGE.fullmatch(item):
            found = _range(name, span[1], span[2])
        else:
            found = [item] if re.fullmatch(r"[\w-]+(\.[\w-]+)*", item) else []
        if not found:
            raise UsageError(
                f"Cannot read {{{name}:{spec}}}. Write a list such as {{state:AC,RJ}}, or a rising"
                " range such as {month:01..12}. Only year and month may leave out the end."
            )
        for value in found:
            if values.setdefault(_partition(name, value), value) != value:
                raise UsageError(f"{{{name}:{spec}}} has the same {name} in two spellings.")
    return list(values.values())


def _range(name: str, first: str, last: str) -> list[str]:
    year = datetime.now(UTC).year
    open_end = {"year": year % 100 if len(first) == 2 else year, "month": 12}.get(name, -1)
    numbers = range(int(first), int(last or open_end) + 1)
    if len(numbers) > MAX_ADDRESSES:
        raise _too_many(len(numbers))
    return [str(number).zfill(len(first)) for number in numbers]


def _partition(name: str, value: str) -> str:
    """Periods are written as those of DATASUS are, so that they are numbers and sort in time."""
    if name == "year" and re.fullmatch("[0-9]{2}", value):
        return f"{19 if value >= '70' else 20}{value}"
    return str(int(value)) if name in ("month", "day") and value.isdecimal() else value


def _too_many(count: int) -> UsageError:
    return UsageError(
        f"The template makes {plural(count, 'URL')}, and the limit is {MAX_ADDRESSES:,}."
        " Split it into several sources."
    )
