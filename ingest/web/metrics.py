"""Prometheus metrics. Redis and the lakes keep them, so any server reports the whole fleet's."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ingest.mirror.report import COUNTED
from ingest.service.jobs.schedules import JOB_ENDS
from ingest.service.jobs.stats import FleetStats, read_stats
from ingest.service.jobs.upkeep import UpkeepStore
from ingest.service.mirrors import MirrorStatus
from ingest.web.coverage_cache import still_held
from ingest.web.state import Service

# The values of a sample's labels, and its own. One that is None is left out.
Sample = tuple[Sequence[str], float | None]

_COUNTERS = {
    "bytes": ("downloaded_bytes", "Bytes of files that were downloaded whole."),
    "attempts": ("download_attempts", "Download attempts."),
    "retries": ("retries", "Downloads and uploads that failed and were put off."),
    "crashes": ("converter_crashes", "Conversions that killed their process."),
    "lapses": ("lapsed_leases", "Units taken back from a silent worker."),
}
_OF_MIRROR = {
    "seconds_since_success": "Since its last job succeeded or, if none has, since it was set up.",
    "next_run_timestamp_seconds": "When it is due. In the past if no beat is running.",
    "paused": "1 if it is paused.",
    "last_run_success": "1 if its last run succeeded.",
    "last_run_duration_seconds": "How long its last run took.",
    "failing": "1 if its last run failed, apart from holds and pushes.",
    "catching_up": "1 if it failed, and is running again or will before its schedule.",
    "running_seconds": "The age of its open job, or 0.",
    "held_units": "What its last run held, and nobody has settled.",
    "data_age_seconds": "Since it last brought new data.",
    "stale": "1 if its data is older than its max_age.",
    "lake_readable": "1 if this server can read its record in the lake.",
}


class FleetCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._now = service.mirrors.schedules.now()

    def collect(self) -> Iterator[Metric]:
        stats, mirrors = read_stats(self._service.broker), self._service.mirrors.all()
        yield from _of_fleet(stats)
        yield from self._of_mirrors(mirrors, stats)
        yield from self._of_pushes(mirrors)
        yield from _of_upkeep(UpkeepStore(self._service.broker))
        config = self._service.mirrors.schedules.config()
        meaning = "1 unless beat refused the config file as it is now."
        yield _gauge("config_valid", meaning, [], [([], not config.error)] if config else [])

    def _of_mirrors(self, mirrors: Sequence[MirrorStatus], stats: FleetStats) -> Iterator[Metric]:
        values = {each.name: self._of_mirror(each, stats) for each in mirrors}
        for name, meaning in _OF_MIRROR.items():
            samples = (([mirror], own[name]) for mirror, own in values.items())
            yield _gauge(f"mirror_{name}", meaning, ["mirror"], samples)
        runs = (([each.name, end], each.runs.get(end, 0)) for each in mirrors for end in JOB_ENDS)
        yield _counter("mirror_runs", "Its jobs that have ended.", ["mirror", "outcome"], runs)
        files = (
            ([each.name, outcome], each.last_run.counts.get(outcome, 0))
            for each in mirrors
            if each.last_run
            for outcome in COUNTED
        )
        meaning = "The files of its last run."
        yield _gauge("mirror_last_run_files", meaning, ["mirror", "outcome"], files)

    def _of_mirror(self, mirror: MirrorStatus, stats: FleetStats) -> dict[str, float | None]:
        run, codes = mirror.last_run, {finding.code for finding in mirror.findings}
        # One that never succeeded must age too, or no alert would ever name it.
        set_up = min(mirror.declared or mirror.first_run, mirror.first_run)
        due = None if mirror.paused else mirror.next_run
        is_failing = "run-failed" in codes
        return {
            "seconds_since_success": self._since(mirror.last_success or set_up),
            "next_run_timestamp_seconds": due.timestamp() if due else None,
            "paused": mirror.paused,
            "last_run_success": run.state == "succeeded" if run else None,
            "last_run_duration_seconds": run.seconds if run else None,
            "failing": is_failing,
            "catching_up": bool(mirror.catch_up_at or (is_failing and mirror.running)),
            "running_seconds": self._since(mirror.running.created_at) if mirror.running else 0,
            "held_units": self._held(mirror, stats),
            "data_age_seconds": self._since(mirror.newest_data),
            "stale": "stale" in codes,
            "lake_readable": not mirror.lake_error,
        }

    def _held(self, mirror: MirrorStatus, stats: FleetStats) -> int:
        """A lake's units are read only while there may be a hold, and not at every scrape."""
        if not (mirror.lake and mirror.last_run and mirror.last_run.counts.get("held")):
            return 0
        return still_held(mirror, self._service.lake_views([mirror.lake], stats))

    def _of_pushes(self, mirrors: Sequence[MirrorStatus]) -> Iterator[Metric]:
        labels = ["mirror", "entry", "target", "dataset"]
        pushes = [
            ([mirror.name, str(push.entry), push.target, push.dataset or ""], push)
            for mirror in mirrors
            for push in mirror.pushes
        ]
        failing = ((own, push.error is not None) for own, push in pushes)
        yield _gauge("push_failing", "1 if its last try failed or was held.", labels, failing)
        lags = ((own, self._since(push.behind_since) or 0) for own, push in pushes)
        yield _gauge("push_lag_seconds", "How long it has been behind the lake.", labels, lags)

    def _since(self, moment: datetime | None) -> float | None:
        return max(0, (self._now - moment).total_seconds()) if moment else None


def _of_fleet(stats: FleetStats) -> Iterator[Metric]:
    for field, (name, meaning) in _COUNTERS.items():
        yield CounterMetricFamily(f"ingest_{name}", meaning, stats.totals.get(field, 0))
    for name, meaning, outcomes in (
        ("jobs", "Jobs that have ended.", JOB_ENDS),
        ("files", "Files of jobs that have ended.", COUNTED),
    ):
        counts = (([each], stats.totals.get(f"{name}:{each}", 0)) for each in outcomes)
        yield _counter(name, meaning, ["outcome"], counts)
    yield GaugeMetricFamily("ingest_workers", "Live `ingest worker`s.", len(stats.hosts))
    yield GaugeMetricFamily("ingest_open_jobs", "Jobs that have not ended.", stats.open_jobs)
    yield GaugeMetricFamily(
        "ingest_queue_depth", "Jobs that no worker has taken yet.", stats.queued_jobs
    )
    units = (([stage], count) for stage, count in stats.units.items())
    yield _gauge("units", "Units of running jobs.", ["stage"], units)


def _of_upkeep(upkeep: UpkeepStore) -> Iterator[Metric]:
    reports, due = upkeep.reports().items(), upkeep.due()
    ended = (([lake], each.finished_at.timestamp()) for lake, each in reports)
    yield _gauge("upkeep_last_run_timestamp_seconds", "When it last ended.", ["lake"], ended)
    failing = (([lake], bool(each.error)) for lake, each in reports)
    yield _gauge("upkeep_failing", "1 if its last run failed.", ["lake"], failing)
    problems = (([lake], each.total_problems) for lake, each in reports)
    yield _gauge("upkeep_problems", "What its last run found wrong.", ["lake"], problems)
    when = [((), due.timestamp())] if due else []
    yield _gauge("upkeep_next_run_timestamp_seconds", "When it is due.", [], when)


def _gauge(name: str, meaning: str, labels: Sequence[str], samples: Iterable[Sample]) -> Metric:
    return _filled(GaugeMetricFamily(f"ingest_{name}", meaning, labels=labels), samples)


def _counter(name: str, meaning: str, labels: Sequence[str], samples: Iterable[Sample]) -> Metric:
    return _filled(CounterMetricFamily(f"ingest_{name}", meaning, labels=labels), samples)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, samples: Iterable[Sample]) -> Metric:
    for labels, value in samples:
        if value is not None:
            family.add_metric(labels, value)
    return family
