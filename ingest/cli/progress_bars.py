"""The live bars that `progress` shows at a terminal. Only then is rich imported."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.filesize import decimal
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ingest.cli.output import console
from ingest.core.text import printable
from ingest.mirror.report import Activity, JobReport

Draw = Callable[[Sequence[JobReport], Sequence[Activity]], None]

_BARS = 12


@contextmanager
def live_bars() -> Iterator[Draw]:
    with Live(
        Text("Starting…"), console=console(stderr=True), auto_refresh=False, transient=True
    ) as live:
        yield lambda summaries, activity: live.update(_bars(summaries, activity), refresh=True)


def _bars(summaries: Sequence[JobReport], activity: Sequence[Activity]) -> Table:
    table = Table.grid(padding=(0, 2))
    for unit in activity[:_BARS]:
        bar = ProgressBar(unit.size or 1, unit.received, width=24)
        amount = f"{decimal(unit.received)} of {decimal(unit.size)}" if unit.size else ""
        table.add_row(Text(printable(unit.name)), unit.stage, bar if unit.size else "", amount)
    total = sum(summary.total_files for summary in summaries)
    done = sum(sum(summary.counts.values()) for summary in summaries)
    if total:
        table.add_row("All files", "", ProgressBar(total, done, width=24), f"{done:,} of {total:,}")
    else:
        table.add_row("Listing…")
    return table
