"""Prometheus metrics. They are kept in Redis, so any server reports the whole fleet's."""

from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ingest.mirror.report import COUNTED
from ingest.service.jobs.schedules import Schedules
from ingest.service.jobs.stats import FleetStats, read_stats
from ingest.web.state import Service

_COUNTERS = {
    "bytes": ("downloaded_bytes", "Bytes of files that were downloaded whole."),
    "attempts": ("download_attempts", "Download attempts."),
    "retries": ("retries", "Downloads and uploads that failed and were put off."),
    "crashes": ("converter_crashes", "Conversions that killed their process."),
    "lapses": ("lapsed_leases", "Units taken back from a silent worker."),
}


class FleetCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        stats = read_stats(self._service.broker)
        yield from _counters(stats)
        yield GaugeMetricFamily("ingest_workers", "Live `ingest worker`s.", len(stats.hosts))
        yield GaugeMetricFamily("ingest_open_jobs", "Jobs that have not ended.", stats.open_jobs)
        yield GaugeMetricFamily(
            "ingest_queue_depth", "Jobs that no worker has taken yet.", stats.queued_jobs
        )
        yield _gauge("units", "Units of running jobs.", "stage", stats.units)
        yield from self._mirrors()

    def _mirrors(self) -> Iterator[Metric]:
        now, mirrors = Schedules(self._service.broker).now(), self._service.mirrors().values()
        # One that never succeeded must age too, or no alert would ever name it.
        since = {each.name: each.succeeded or each.declared or each.started for each in mirrors}
        yield _gauge(
            "mirror_seconds_since_success",
            "Since its last job succeeded or, if none has, since beat first saw it.",
            "mirror",
            {name: (now - moment).total_seconds() for name, moment in since.items() if moment},
        )
        yield _gauge(
            "mirror_next_run_timestamp_seconds",
            "When it is due. In the past if no beat is running.",
            "mirror",
            {each.name: each.due.timestamp() for each in mirrors if each.due},
        )


def _counters(stats: FleetStats) -> Iterator[Metric]:
    for field, (name, meaning) in _COUNTERS.items():
        yield CounterMetricFamily(f"ingest_{name}", meaning, stats.totals.get(field, 0))
    for name, meaning, outcomes in (
        ("jobs", "Jobs that have ended.", ("succeeded", "failed", "cancelled")),
        ("files", "Files of jobs that have ended.", COUNTED),
    ):
        family = CounterMetricFamily(f"ingest_{name}", meaning, labels=["outcome"])
        for outcome in outcomes:
            family.add_metric([outcome], stats.totals.get(f"{name}:{outcome}", 0))
        yield family


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"ingest_{name}", meaning, labels=[label])
    for labelled, value in values.items():
        family.add_metric([labelled], value)
    return family
