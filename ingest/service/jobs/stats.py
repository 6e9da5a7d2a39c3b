"""The whole service in a few numbers, for the metrics and the dashboard."""

from typing import NamedTuple

from ingest.service.jobs.connection import QUEUE, Broker


class FleetStats(NamedTuple):
    """`totals` are the counters that the Lua scripts keep; `units` are counted by stage."""

    hosts: list[str]
    totals: dict[str, int]
    open_jobs: int
    queued_jobs: int
    units: dict[str, int]


def read_stats(broker: Broker) -> FleetStats:
    hosts, totals, open_jobs, queued_jobs, *units = broker.run("fleet", "stats", QUEUE)
    return FleetStats(
        hosts,
        dict(zip(totals[::2], map(int, totals[1::2]), strict=True)),
        open_jobs,
        queued_jobs,
        dict(zip(("waiting", "downloading", "retrying", "converting"), units, strict=True)),
    )
