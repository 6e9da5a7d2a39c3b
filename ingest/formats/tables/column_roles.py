"""Which columns label the rows, and which hold amounts that a total would add up."""

from ingest.formats.tables.sample import TableSample
from ingest.formats.tables.words import ONLY_TOTAL

# In a wider table, the later columns of text describe a record, and label nothing.
_LABEL_COLUMNS, _NARROW_TABLE = 4, 12
_MAX_MEASURES = 12


def roles_in_sheet(sample: TableSample) -> tuple[list[int], list[int]]:
    """The columns of labels, and those of amounts."""
    stop = max(sample.numeric, default=0) if len(sample.columns) <= _NARROW_TABLE else 0
    first = sample.columns[: max(stop, _LABEL_COLUMNS)]
    # A first column of numbers is most often a code or a year.
    is_count_first = list(sample.numeric) == [0] and any(
        ONLY_TOTAL.fullmatch(cell) for column in first[1:] for cell in column.cells[-1:]
    )
    labels = [
        at
        for at, column in enumerate(first)
        if column.cells
        and (
            not column.is_numeric
            or (at < _LABEL_COLUMNS and column.has_periods)
            or not (at or is_count_first)
        )
    ]
    return labels, [at for at in sample.numeric if at or is_count_first][-_MAX_MEASURES:]


def roles_in_records(sample: TableSample) -> tuple[list[int], list[int]]:
    amounts = [at for at in sample.numeric if not sample.columns[at].has_periods]
    labels = [at for at, column in enumerate(sample.columns) if column.cells and at not in amounts]
    return labels, amounts[:_MAX_MEASURES]
