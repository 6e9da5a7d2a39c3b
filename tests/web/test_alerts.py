"""examples/alerts.yml, as Prometheus's own promtool evaluates it."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.conftest import ROOT

RULES = ROOT / "examples/alerts.yml"
MIRROR, LAKE = '{mirror="sih"}', '{lake="s3://lake"}'
PUSH = '{mirror="sih",entry="0",target="postgresql://db/health",dataset="sih/rd"}'
HEALTHY = {
    'up{job="ingest"}': 1,
    "ingest_workers": 1,
    "ingest_config_valid": 1,
    "ingest_queue_depth": 0,
    f"ingest_mirror_next_run_timestamp_seconds{MIRROR}": 86400,
    f"ingest_mirror_seconds_since_success{MIRROR}": 23 * 3600,
    f"ingest_mirror_lake_readable{MIRROR}": 1,
    **{
        f"ingest_mirror_{name}{MIRROR}": 0
        for name in ("failing", "catching_up", "paused", "held_units", "running_seconds", "stale")
    },
    f"ingest_push_lag_seconds{PUSH}": 0,
    f"ingest_push_failing{PUSH}": 0,
    f"ingest_upkeep_failing{LAKE}": 0,
    f"ingest_upkeep_problems{LAKE}": 0,
}
# What differs from a healthy service, and the only alert that then fires.
CASES = [
    ({}, None),
    ({"up": 0}, "IngestUnreachable"),
    ({"workers": 0}, "IngestNoWorkers"),
    ({"mirror_next_run_timestamp_seconds": 0}, "IngestBeatDown"),
    ({"config_valid": 0}, "IngestConfigRefused"),
    ({"queue_depth": 500}, "IngestBacklog"),
    ({"mirror_failing": 1}, "IngestMirrorFailing"),
    ({"mirror_failing": 1, "mirror_catching_up": 1}, None),
    ({"mirror_held_units": 2}, "IngestUnitsHeld"),
    ({"mirror_running_seconds": 7 * 3600}, "IngestMirrorStuck"),
    ({"mirror_seconds_since_success": 48 * 3600}, "IngestMirrorStale"),
    ({"mirror_seconds_since_success": 48 * 3600, "mirror_failing": 1, "mirror_paused": 1}, None),
    ({"mirror_stale": 1}, "IngestNoNewData"),
    ({"mirror_lake_readable": 0}, "IngestLakeUnreadable"),
    ({"push_failing": 1, "push_lag_seconds": 7200}, "IngestPushBehind"),
    ({"push_failing": 1, "push_lag_seconds": 60}, None),
    ({"upkeep_failing": 1}, "IngestUpkeepFailing"),
    ({"upkeep_problems": 3}, "IngestLakeDamaged"),
]


def promtool(*arguments):
    if not shutil.which("promtool"):
        assert not os.environ.get("CI"), "CI must have promtool"
        pytest.skip("promtool is not installed")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def scenario(changes, alert):
    def value(series):
        return changes.get(re.match(r"(?:ingest_)?(\w+)", series)[1], HEALTHY[series])

    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    expected = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
    return {
        "name": str(changes),
        "interval": "1m",
        "input_series": [{"series": each, "values": f"{value(each)}+0x40"} for each in HEALTHY],
        "promql_expr_test": [{"expr": firing, "eval_time": "35m", "exp_samples": expected}],
    }


def test_each_rule_fires_alone_on_its_trouble_and_none_on_a_healthy_service(tmp_path):
    groups = yaml.safe_load(RULES.read_text())["groups"]
    names = {rule["alert"] for group in groups for rule in group["rules"]}
    assert names == {alert for _, alert in CASES if alert}
    tests = {"rule_files": [str(RULES)], "tests": [scenario(*case) for case in CASES]}
    (tmp_path / "tests.yml").write_text(yaml.safe_dump(tests))
    promtool("check", "rules", RULES)
    promtool("test", "rules", tmp_path / "tests.yml")
