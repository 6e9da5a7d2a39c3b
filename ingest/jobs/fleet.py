"""The whole service in a few numbers, for the metrics and the dashboard."""

from typing import NamedTuple

from ingest.jobs.broker import QUEUE, Broker


class Pulse(NamedTuple):
    """`totals` are the counters that the Lua scripts keep; `units` are counted by stage."""

    hosts: list[str]
    totals: dict[str, int]
    open_jobs: int
    queued_jobs: int
    units: dict[str, int]


def take_pulse(broker: Broker) -> Pulse:
    hosts, totals, open_jobs, queued_jobs, *units = broker.run("fleet", "pulse", QUEUE)
    return Pulse(
        hosts,
        dict(zip(totals[::2], map(int, totals[1::2]), strict=True)),
        open_jobs,
        queued_jobs,
        dict(zip(("waiting", "downloading", "retrying", "converting"), units, strict=True)),
    )
